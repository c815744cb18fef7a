package transport

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// socket lies between a network connection and TLS. Bytes are counted here
// because TLS shows nothing until a whole record is in, and on a very slow link
// that would look like no progress.
type socket struct {
	net.Conn
	// source is the meter behind whatever suits the moment: a limit during the
	// handshake, a buffer on a circuit.
	source io.Reader

	read, written atomic.Uint64
	opened        time.Time
	// activeAt is the time from opened to the last read or write.
	activeAt atomic.Int64

	// mu is needed because TLS also writes from within its Read.
	mu      sync.Mutex
	holding bool
	held    []byte
}

func newSocket(raw net.Conn) *socket {
	s := &socket{Conn: raw, opened: time.Now()}
	s.source = io.LimitReader(meter{s}, handshakeBytes)
	return s
}

// meter reads from a socket's network connection, and counts.
type meter struct{ socket *socket }

func (m meter) Read(p []byte) (int, error) {
	n, err := m.socket.Conn.Read(p)
	if n > 0 {
		m.socket.read.Add(uint64(n))
		m.socket.touch()
	}
	return n, err
}

func (s *socket) Read(p []byte) (int, error) { return s.source.Read(p) }

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding {
		s.held = append(s.held, p...)
		return len(p), nil
	}
	return s.send(p)
}

// send counts bytes before it writes them, so that a write that blocks shows
// as bytes that the peer owes a receipt for.
func (s *socket) send(p []byte) (int, error) {
	s.written.Add(uint64(len(p)))
	s.touch()
	return s.Conn.Write(p)
}

// writeThrough writes p to a TLS connection that lies on s. Left to itself, TLS
// would make a system call for each 16 KiB.
func (s *socket) writeThrough(upper io.Writer, p []byte) error {
	s.mu.Lock()
	s.holding = true
	s.mu.Unlock()

	_, err := upper.Write(p)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		_, err = s.send(s.held)
	}
	s.holding, s.held = false, s.held[:0]
	return err
}

func (s *socket) touch() { s.activeAt.Store(int64(time.Since(s.opened))) }

// silence returns how long the socket has carried nothing.
func (s *socket) silence() time.Duration {
	return time.Since(s.opened) - time.Duration(s.activeAt.Load())
}
