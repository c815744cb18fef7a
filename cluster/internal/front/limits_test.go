package front

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// pipes is a listener in memory, so that a synctest bubble can skip the deadlines.
type pipes struct {
	accepted chan net.Conn
	close    sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p *pipes) Close() error {
	p.close.Do(func() { close(p.accepted) })
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// send opens a connection and sends text on it.
func (p *pipes) send(t *testing.T, text string) *bufio.Reader {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	p.accepted <- far
	go func() { _, _ = io.WriteString(near, text) }()
	synctest.Wait()
	return bufio.NewReader(near)
}

// newService returns a service with no node, which is enough for its budgets.
func newService(t *testing.T) *service.Service {
	served := service.New(service.Config{})
	t.Cleanup(served.Close)
	return served
}

// servePipes serves /hang, which waits to be cut off, and an echo of any other body.
func servePipes(t *testing.T, limit int) (*pipes, *Server) {
	listener, served := &pipes{accepted: make(chan net.Conn)}, newService(t)
	server := ServeWithin(NewConnections(limit, orDiscard(nil)), listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		} else if body, err := ReadBody(w, &Request{Request: r, Caller: served.Identify(service.Credentials{})}, "it", kv.MaxValueBytes); err != nil {
			writeProblem(w, err)
		} else {
			SendOutcome(w, "text/plain", body)
		}
	}), nil, nil)
	t.Cleanup(server.Close)
	return listener, server
}

const (
	wholeRequest   = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
	hangingRequest = "GET /hang HTTP/1.1\r\nHost: h\r\n\r\n"
)

func TestSlowConnectionsAreClosed(t *testing.T) {
	for name, test := range map[string]struct {
		text  string
		after time.Duration
	}{
		"silent":      {"", headerTimeout},
		"slow header": {"GET / HTTP/1.1\r\n", headerTimeout},
		"slow body":   {"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nhalf", readTimeout},
		"idle":        {wholeRequest, idleTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			listener, _ := servePipes(t, 10)
			began := time.Now()
			_, _ = io.Copy(io.Discard, listener.send(t, test.text))
			if waited := time.Since(began).Truncate(time.Second); waited != test.after {
				t.Errorf("%s: closed after %v, want %v", name, waited, test.after)
			}
		})
	}
}

func TestABodyThatIsAsSlowAsIsAllowedGetsItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, _ := servePipes(t, 10)
		near, far := net.Pipe()
		defer near.Close()
		listener.accepted <- far
		_, _ = fmt.Fprintf(near, "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n", kv.MaxValueBytes)
		for range kv.MaxValueBytes / slowestBytesPerSecond {
			time.Sleep(time.Second + 50*time.Millisecond)
			_, _ = near.Write(make([]byte, slowestBytesPerSecond))
		}
		response, err := http.ReadResponse(bufio.NewReader(near), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Error(response.Status)
		}
	})
}

func TestAReaderThatStallsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, _ := servePipes(t, 10)
		conn := listener.send(t, wholeRequest)
		time.Sleep(writeTimeout + time.Second)
		if text, _ := io.ReadAll(conn); len(text) > 0 {
			t.Errorf("the reply still came: %q", text)
		}
	})
}

func TestAtTheCapTheLongestIdleConnectionMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := servePipes(t, 3)
		began := time.Now()
		wantClosed := func(conn *bufio.Reader) {
			t.Helper()
			if _, err := conn.ReadByte(); err == nil || time.Since(began) > 0 {
				t.Fatalf("read %v after %v", err, time.Since(began))
			}
		}
		listener.send(t, hangingRequest)
		oldest, newer := listener.send(t, ""), listener.send(t, "GET")
		client := listener.send(t, wholeRequest)
		wantClosed(oldest)
		response, err := http.ReadResponse(client, nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()

		listener.send(t, hangingRequest)
		wantClosed(newer)
		listener.send(t, hangingRequest)
		wantClosed(client)
		wantClosed(listener.send(t, wholeRequest))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a shutdown with requests in progress gave %v", err)
		}
	})
}

func TestShutdownDoesNotWaitForAnUnusedConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := servePipes(t, 3)
		listener.send(t, "")
		began := time.Now()
		if err := server.Shutdown(t.Context()); err != nil || time.Since(began) > time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestASpentBudgetRefusesOnlyLargeBodies(t *testing.T) {
	served := newService(t)
	spender := served.Identify(service.Credentials{})
	if err := errors.Join(spender.HoldRequest(64<<20), spender.HoldReply(64<<20)); err != nil {
		t.Fatal(err)
	}
	for size, want := range map[int]error{1 << 10: nil, 1 << 20: kv.ErrOverloaded} {
		r := &Request{Caller: served.Identify(service.Credentials{}), Request: httptest.NewRequest(http.MethodPut, "/", strings.NewReader(strings.Repeat("v", size)))}
		if _, err := ReadBody(httptest.NewRecorder(), r, "it", kv.MaxValueBytes); !errors.Is(err, want) {
			t.Errorf("receiving %d bytes: %v", size, err)
		}
		if err := Send(httptest.NewRecorder(), r, "text/plain", make([]byte, size)); !errors.Is(err, want) {
			t.Errorf("sending %d bytes: %v", size, err)
		}
	}
}
