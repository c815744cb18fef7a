package proxy

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestProxyDelaysCountsAndCuts(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer echo.Close()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			_, _ = io.Copy(conn, conn) // The caller sees any failure.
			conn.Close()
		}
	}()
	const roundTrip = 30 * time.Millisecond
	p, err := Start(echo.Addr().String(), roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	exchange := func() (string, error) {
		conn, err := net.Dial("tcp", p.Address())
		if err != nil {
			return "", err
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "hello"); err != nil {
			return "", err
		}
		answer := make([]byte, 5)
		_, err = io.ReadFull(conn, answer)
		return string(answer), err
	}

	p.Cut()
	if answer, err := exchange(); err == nil {
		t.Errorf("a cut line carried %q", answer)
	}
	p.Heal()
	began := time.Now()
	if answer, err := exchange(); answer != "hello" || time.Since(began) < roundTrip || p.Bytes() != 10 {
		t.Errorf("got %q and %v after %s, and counted %d bytes", answer, err, time.Since(began), p.Bytes())
	}
}
