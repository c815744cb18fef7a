package memnet

import (
	"context"
	"net"
	"syscall"
)

// backlog bounds the connections that wait to be accepted; further dials wait.
const backlog = 128

// Process owns listeners and connections.
type Process struct {
	host   *Host
	killed bool
}

// NewProcess starts a process on the host.
func (h *Host) NewProcess() *Process { return &Process{host: h} }

// Kill closes the process's listeners and resets its connections. It can make no
// new ones.
func (p *Process) Kill() {
	n := p.host.network
	n.change(func() {
		p.killed = true
		for _, l := range n.listeners {
			if l.process == p {
				l.close()
			}
		}
		for c := range n.conns {
			if c.process == p {
				c.close(syscall.ECONNRESET)
			}
		}
	})
}

// Dial connects to an address. It is refused if nobody listens there.
func (p *Process) Dial(ctx context.Context, to string) (net.Conn, error) {
	n := p.host.network
	defer context.AfterFunc(ctx, func() { n.change(func() {}) })()
	n.mu.Lock()
	defer n.mu.Unlock()
	for ; ; n.changed.Wait() {
		var err error
		switch owner, l := n.owners[to], n.listeners[to]; {
		case p.killed:
			err = net.ErrClosed
		case ctx.Err() != nil:
			err = ctx.Err()
		case owner != nil && !p.host.reaches(owner), l != nil && len(l.waiting) >= backlog:
			continue
		case l == nil:
			err = syscall.ECONNREFUSED
		default:
			near, far := connect(p, l)
			l.waiting = append(l.waiting, far)
			n.changed.Broadcast()
			return near, nil
		}
		return nil, &net.OpError{Op: "dial", Net: networkName, Addr: address(to), Err: err}
	}
}

// Listen takes an address, from whoever had it before.
func (p *Process) Listen(at string) net.Listener {
	n := p.host.network
	l := &listener{process: p, address: address(at)}
	n.change(func() {
		if former := n.listeners[at]; former != nil {
			former.close()
		}
		n.listeners[at], n.owners[at] = l, p.host
	})
	return l
}

type listener struct {
	process *Process
	address address
	waiting []*conn
	closed  bool
}

func (l *listener) Accept() (net.Conn, error) {
	n := l.process.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(l.waiting) == 0 {
		if l.closed {
			return nil, &net.OpError{Op: "accept", Net: networkName, Addr: l.address, Err: net.ErrClosed}
		}
		n.changed.Wait()
	}
	c := l.waiting[0]
	l.waiting = l.waiting[1:]
	n.changed.Broadcast()
	return c, nil
}

func (l *listener) Close() error {
	l.process.host.network.change(l.close)
	return nil
}

// close needs the lock.
func (l *listener) close() {
	if l.closed {
		return
	}
	for _, c := range l.waiting {
		c.close(syscall.ECONNRESET)
	}
	l.closed, l.waiting = true, nil
	delete(l.process.host.network.listeners, string(l.address))
}

func (l *listener) Addr() net.Addr { return l.address }

const networkName = "memory"

type address string

func (address) Network() string  { return networkName }
func (a address) String() string { return string(a) }
