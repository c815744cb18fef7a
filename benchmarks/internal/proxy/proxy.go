// Package proxy stands for a long line between two loopback ports. It delays
// every byte alike and holds any number in flight, so it limits no bandwidth.
// It loses nothing, and TCP's own windows see only the two short hops.
package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// No sender on loopback causes this many reads within a delay.
const maxReadsInFlight = 1 << 16

// Proxy forwards connections to one address.
type Proxy struct {
	listener net.Listener
	target   string
	oneWay   time.Duration
	carried  atomic.Uint64
	running  sync.WaitGroup

	mu   sync.Mutex
	line context.Context // It has ended while the line is cut.
	cut  context.CancelFunc
}

// Start listens on a free loopback port.
func Start(target string, roundTrip time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, oneWay: roundTrip / 2}
	p.Heal()
	p.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(conn) })
		}
	})
	return p, nil
}

// Address is what to dial in place of the target.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Bytes counts what has been delivered, in both directions.
func (p *Proxy) Bytes() uint64 { return p.carried.Load() }

// Cut closes every connection, and each new one until Heal.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Heal undoes Cut.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.line, p.cut = context.WithCancel(context.Background())
}

// Close stops the proxy, and waits for its goroutines.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) serve(caller net.Conn) {
	defer caller.Close()
	p.mu.Lock()
	ctx, hangUp := context.WithCancel(p.line)
	p.mu.Unlock()
	defer hangUp()
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer callee.Close()
	p.running.Go(func() { p.carry(caller, callee, hangUp) })
	p.running.Go(func() { p.carry(callee, caller, hangUp) })
	<-ctx.Done()
}

func (p *Proxy) carry(from, to net.Conn, hangUp func()) {
	type read struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan read, maxReadsInFlight)
	p.running.Go(func() {
		defer close(inFlight)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- read{bytes.Clone(buffer[:n]), time.Now().Add(p.oneWay)}
		}
	})
	for r := range inFlight {
		time.Sleep(time.Until(r.due))
		p.carried.Add(uint64(len(r.data)))
		if _, err := to.Write(r.data); err != nil {
			hangUp()
		}
	}
	hangUp()
}
