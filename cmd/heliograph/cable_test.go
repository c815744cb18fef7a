//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

// cable carries the connections between two sites, and can be cut.
type cable struct {
	secretFile string

	mu sync.Mutex
	// intact ends with the next cut.
	intact context.Context
	sever  context.CancelFunc
}

func newCable(t *testing.T) *cable {
	c := &cable{secretFile: filepath.Join(t.TempDir(), "link.secret")}
	check(t, os.WriteFile(c.secretFile, []byte(cluster.NewSecret()), 0o600))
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

// startSite starts three nodes that are known only by addresses on the cable, since
// a link follows a node's hint to its primary. It returns those as --addr takes them.
func (c *cable) startSite(t *testing.T, flags ...string) (testSite, string) {
	var listeners []net.Listener
	var addresses, founders []string
	for i := range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		listeners, addresses = append(listeners, listener), append(addresses, listener.Addr().String())
		founders = append(founders, fmt.Sprintf("n%d=%s", i, listener.Addr()))
	}
	site := launchSite(t, len(listeners), append(flags, "--founders="+strings.Join(founders, ","), "--link-secret-file="+c.secretFile)...)
	for i, listener := range listeners {
		go func() {
			for {
				near, err := listener.Accept()
				if err != nil {
					return
				}
				go c.carry(near, site.Nodes[i].Peer)
			}
		}()
	}
	site.settle(t)
	return site, strings.Join(addresses, ",")
}

func (c *cable) carry(near net.Conn, address string) {
	defer near.Close()
	// Only links have a secret, so only they speak TLS. A cut spares a site's own traffic.
	const tlsHandshake = 0x16
	ctx, fromNear := context.Background(), bufio.NewReader(near)
	if first, err := fromNear.Peek(1); err == nil && first[0] == tlsHandshake {
		c.mu.Lock()
		ctx = c.intact
		c.mu.Unlock()
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // Any end is a hang-up.
		hangUp()
	}
	go pass(near, far)
	go pass(far, fromNear)
	<-ctx.Done()
}
