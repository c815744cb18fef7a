package cluster_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// network carries sites' traffic over loopback sockets, and can spoil it.
// Nodes know each other by made-up host names, which it resolves at each dial.
type network struct {
	mu    sync.Mutex
	hosts map[string]*host
	links map[[2]*member]*link
}

func newNetwork() *network {
	return &network{hosts: map[string]*host{}, links: map[[2]*member]*link{}}
}

// host is one run of a node, as the network sees it.
type host struct {
	member   *member
	listener net.Listener
	conns    []net.Conn
	dead     bool
}

// link is one direction between two nodes.
type link struct {
	cut atomic.Bool
	// barred refuses dials, and leaves alone the connections that the other node made.
	barred         atomic.Bool
	bytesPerSecond atomic.Int64
	turn           sync.Mutex
	// spoilAt is the offset in a connection at which one bit is to be flipped, once.
	spoilAt atomic.Int64
	bytes   atomic.Int64
}

func (n *network) link(from, to *member) *link {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := [2]*member{from, to}
	if n.links[key] == nil {
		n.links[key] = new(link)
	}
	return n.links[key]
}

func (n *network) attach(m *member, address string, listener net.Listener) *host {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[address] = &host{member: m, listener: listener}
	return n.hosts[address]
}

// sever does to a node's sockets what the kernel does when its process is killed.
func (n *network) sever(h *host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	h.dead = true
	for _, conn := range h.conns {
		conn.Close()
	}
	h.conns = nil
}

func (n *network) dial(ctx context.Context, from *host, address string) (net.Conn, error) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	n.mu.Lock()
	to := n.hosts[address]
	gone := to == nil || to.dead || from.dead
	n.mu.Unlock()
	if gone || n.link(from.member, to.member).barred.Load() {
		return nil, refused
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.listener.Addr().String())
	if err != nil {
		return nil, err
	}
	spoilt := &faultyConn{Conn: conn, out: n.link(from.member, to.member), in: n.link(to.member, from.member), to: to.member, from: from.member}
	n.mu.Lock()
	defer n.mu.Unlock()
	if to.dead || from.dead {
		conn.Close()
		return nil, refused
	}
	from.conns, to.conns = append(from.conns, conn), append(to.conns, conn)
	return spoilt, nil
}

type faultyConn struct {
	net.Conn
	from, to *member
	out, in  *link
	written  int64
}

func (c *faultyConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.in.cut.Load() {
			c.from.overhear(p[:n])
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *faultyConn) Write(p []byte) (int, error) {
	c.to.overhear(p)
	if at := c.out.spoilAt.Load(); at > c.written && at < c.written+int64(len(p)) && c.out.spoilAt.CompareAndSwap(at, 0) {
		p = bytes.Clone(p)
		p[at-c.written] ^= 1
	}
	c.written += int64(len(p))
	for rest := p; len(rest) > 0; {
		part := rest
		if rate := c.out.bytesPerSecond.Load(); rate > 0 {
			// Connections take turns, as packets do.
			part = rest[:min(len(rest), 16<<10, int(rate/10))]
			c.out.turn.Lock()
			time.Sleep(time.Duration(int64(len(part)) * int64(time.Second) / rate))
			c.out.turn.Unlock()
		}
		if !c.out.cut.Load() {
			if _, err := c.Conn.Write(part); err != nil {
				return 0, err
			}
			c.out.bytes.Add(int64(len(part)))
		}
		rest = rest[len(part):]
	}
	return len(p), nil
}

// balancer is a TCP load balancer before some nodes' APIs.
type balancer struct {
	listener net.Listener
	// deaf makes the nodes' answers vanish.
	deaf atomic.Bool
}

func (s *site) balance(members ...*member) *balancer {
	b := &balancer{listener: listen(s.t)}
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() {
		for turn := 0; ; turn++ {
			front, err := b.listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { b.relay(ctx, front, members[turn%len(members)]) })
		}
	})
	s.t.Cleanup(func() {
		stop()
		b.listener.Close()
		running.Wait()
	})
	return b
}

func (b *balancer) relay(ctx context.Context, front net.Conn, to *member) {
	defer front.Close()
	run := to.run.Load()
	if run == nil {
		return
	}
	back, err := new(net.Dialer).DialContext(ctx, "tcp", run.APIAddr())
	if err != nil {
		return
	}
	defer back.Close()
	defer context.AfterFunc(ctx, func() { back.Close() })()
	go func() {
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) { to.overhear(p); return back.Write(p) }), front)
		back.Close()
	}()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		if to.run.Load() != run {
			return 0, net.ErrClosed
		}
		if b.deaf.Load() {
			return len(p), nil
		}
		return front.Write(p)
	}), back)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
