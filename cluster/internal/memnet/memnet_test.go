package memnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// pair is a connection between hosts in two zones.
type pair struct {
	client, server *Process
	near, far      net.Conn
}

func withPair(t *testing.T, test func(*testing.T, pair)) {
	synctest.Test(t, func(t *testing.T) {
		network := New()
		p := pair{client: network.NewHost("east").NewProcess(), server: network.NewHost("west").NewProcess()}
		listener := p.server.Listen("server:1")
		var err error
		p.near, err = p.client.Dial(t.Context(), "server:1")
		wantError(t, err, nil)
		p.far, err = listener.Accept()
		wantError(t, err, nil)
		test(t, p)
	})
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func read(conn net.Conn) error {
	_ = conn.SetReadDeadline(time.Now().Add(time.Hour)) // A failure shows in the read.
	_, err := conn.Read(make([]byte, 1))
	return err
}

func dial(p *Process) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	_, err := p.Dial(ctx, "server:1")
	return err
}

func TestBytesArriveBeforeTheClose(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		sent := bytes.Repeat([]byte("abc"), bufferBytes)
		go func() {
			defer p.near.Close()
			_, _ = p.near.Write(sent) // A failure shows in the read.
		}()
		if got, err := io.ReadAll(p.far); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("got %d of %d bytes, %v", len(got), len(sent), err)
		}
		wantError(t, read(p.near), net.ErrClosed)
		_, err := p.far.Write(sent)
		wantError(t, err, syscall.EPIPE)
	})
}

func TestAWriterWaitsForItsReader(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		wantError(t, p.near.SetDeadline(time.Now().Add(time.Hour)), nil)
		if n, err := p.near.Write(make([]byte, 2*bufferBytes)); n != bufferBytes || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("wrote %d bytes, %v", n, err)
		}
	})
}

func TestAKillResetsAndRefuses(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		time.AfterFunc(time.Second, p.server.Kill)
		wantError(t, read(p.near), syscall.ECONNRESET)
		wantError(t, dial(p.client), syscall.ECONNREFUSED)
		wantError(t, dial(p.server), net.ErrClosed)
		p.server.host.NewProcess().Listen("server:1")
		wantError(t, dial(p.client), nil)
	})
}

func TestACutDelaysEverything(t *testing.T) {
	for name, cut := range map[string]func(pair) (heal func()){
		"host": func(p pair) func() {
			p.server.host.SetCutOff(true)
			return func() { p.server.host.SetCutOff(false) }
		},
		"zones": func(p pair) func() {
			p.client.host.PartZones(p.server.host)
			return p.server.host.RejoinZone
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(t *testing.T, p pair) {
				heal := cut(p)
				_, err := p.near.Write([]byte("x"))
				wantError(t, err, nil)
				wantError(t, read(p.far), os.ErrDeadlineExceeded)
				wantError(t, dial(p.client), context.DeadlineExceeded)
				wantError(t, dial(p.server), nil)
				time.AfterFunc(time.Second, heal)
				wantError(t, read(p.far), nil)

				heal = cut(p)
				p.server.Kill()
				wantError(t, read(p.near), os.ErrDeadlineExceeded)
				wantError(t, dial(p.client), context.DeadlineExceeded)
				heal()
				wantError(t, read(p.near), syscall.ECONNRESET)
			})
		})
	}
}
