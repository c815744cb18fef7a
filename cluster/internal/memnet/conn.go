package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// bufferBytes bounds what one end has written and the other has not read.
const bufferBytes = 256 << 10

// conn is one end of a connection.
type conn struct {
	network *Network
	process *Process
	address address
	peer    *conn
	// changed is shared by the two ends.
	changed *sync.Cond

	unread bytes.Buffer
	// farewell is nil until this end is closed, and then what the peer will read.
	farewell error
	// writing keeps concurrent writes whole.
	writing                     bool
	readDeadline, writeDeadline deadline
}

// connect needs the lock.
func connect(from *Process, to *listener) (near, far *conn) {
	n := from.host.network
	changed := sync.NewCond(&n.mu)
	near = &conn{network: n, process: from, address: address(from.host.zone + ":0"), changed: changed}
	far = &conn{network: n, process: to.process, address: to.address, changed: changed, peer: near}
	near.peer = far
	n.conns[near], n.conns[far] = struct{}{}, struct{}{}
	return near, far
}

func (c *conn) inTouch() bool { return c.process.host.reaches(c.peer.process.host) }

func (c *conn) Read(p []byte) (int, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for ; ; c.changed.Wait() {
		switch {
		case c.farewell != nil:
			return 0, c.failure("read", net.ErrClosed)
		case c.readDeadline.passed():
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		case !c.inTouch():
		case errors.Is(c.peer.farewell, syscall.ECONNRESET):
			return 0, c.failure("read", syscall.ECONNRESET)
		case c.unread.Len() > 0 || len(p) == 0:
			c.changed.Broadcast()
			return c.unread.Read(p)
		case c.peer.farewell != nil:
			return 0, io.EOF
		}
	}
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for c.writing {
		c.changed.Wait()
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.changed.Broadcast()
	}()
	for ; ; c.changed.Wait() {
		switch {
		case c.farewell != nil:
			return written, c.failure("write", net.ErrClosed)
		case c.writeDeadline.passed():
			return written, c.failure("write", os.ErrDeadlineExceeded)
		case c.peer.farewell != nil && c.inTouch():
			return written, c.failure("write", syscall.EPIPE)
		}
		fits := min(len(p)-written, bufferBytes-c.peer.unread.Len())
		c.peer.unread.Write(p[written : written+fits])
		if written += fits; written == len(p) {
			return written, nil
		}
		if fits > 0 {
			c.changed.Broadcast()
		}
	}
}

func (c *conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: networkName, Addr: c.peer.address, Err: err}
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.close(io.EOF)
	return nil
}

// close needs the lock.
func (c *conn) close(farewell error) {
	if c.farewell == nil {
		c.farewell = farewell
		c.readDeadline.clear()
		c.writeDeadline.clear()
		delete(c.network.conns, c)
		c.changed.Broadcast()
	}
}

func (c *conn) LocalAddr() net.Addr  { return c.address }
func (c *conn) RemoteAddr() net.Addr { return c.peer.address }

func (c *conn) SetDeadline(at time.Time) error {
	return c.setDeadlines(at, &c.readDeadline, &c.writeDeadline)
}
func (c *conn) SetReadDeadline(at time.Time) error  { return c.setDeadlines(at, &c.readDeadline) }
func (c *conn) SetWriteDeadline(at time.Time) error { return c.setDeadlines(at, &c.writeDeadline) }

func (c *conn) setDeadlines(at time.Time, deadlines ...*deadline) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.farewell != nil {
		return c.failure("set", net.ErrClosed)
	}
	for _, d := range deadlines {
		d.clear()
		if !at.IsZero() {
			*d = deadline{at: at, alarm: time.AfterFunc(time.Until(at), c.wake)}
		}
	}
	return nil
}

// wake takes the lock so as not to slip in between a check and its wait.
func (c *conn) wake() {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.changed.Broadcast()
}

// deadline has no alarm if it is not set.
type deadline struct {
	at    time.Time
	alarm *time.Timer
}

func (d *deadline) passed() bool { return d.alarm != nil && !time.Now().Before(d.at) }

func (d *deadline) clear() {
	if d.alarm != nil {
		d.alarm.Stop()
		d.alarm = nil
	}
}
