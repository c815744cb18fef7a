//go:build unix

package main

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// cable carries the connections between two sites, and can be cut.
type cable struct {
	mu sync.Mutex
	// intact ends with the next cut.
	intact context.Context
	sever  context.CancelFunc
}

func newCable(t *testing.T) *cable {
	c := &cable{}
	c.heal(t)
	return c
}

func (c *cable) heal(t *testing.T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intact, c.sever = context.WithCancel(t.Context())
}

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sever()
}

// reach returns addresses, as --addr takes them, that lead to the site's peer ports.
func (c *cable) reach(t *testing.T, site testSite) string {
	var addresses []string
	for _, node := range site.Nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		go func() {
			for {
				near, err := listener.Accept()
				if err != nil {
					return
				}
				go c.carry(near, node.Peer)
			}
		}()
		addresses = append(addresses, listener.Addr().String())
	}
	return strings.Join(addresses, ",")
}

func (c *cable) carry(near net.Conn, address string) {
	defer near.Close()
	c.mu.Lock()
	ctx, hangUp := context.WithCancel(c.intact)
	c.mu.Unlock()
	defer hangUp()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // Any end is a hang-up.
		hangUp()
	}
	go pass(near, far)
	go pass(far, near)
	<-ctx.Done()
}
