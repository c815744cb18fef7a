package transport

import (
	"cmp"
	"net"
	"slices"
	"sync/atomic"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// conn is a connection to a peer. Its handshake fills in the fields, and after
// that they never change, but for the atomic ones.
type conn struct {
	// Conn is the socket, or TLS on top of it.
	net.Conn
	socket   *socket
	registry *registry

	// link is set if the other end is in another site.
	link bool
	// site is that one's name, as far as is known. Its hello may change it.
	site            atomic.Pointer[string]
	peerID          uint64
	ownKey, peerKey trust.Key
	// peerLevel is the highest that the other end supports; 0 until it has said, and
	// on a link, since sites have their own levels.
	peerLevel atomic.Uint32
}

func (c *conn) siteName() string { return *cmp.Or(c.site.Load(), new(string)) }

// Close skips TLS's own farewell, which could block on a peer that hangs.
func (c *conn) Close() error {
	c.registry.remove(c)
	return c.socket.Close()
}

// writeAll writes p with as few system calls as keep the buffers small.
func (c *conn) writeAll(p []byte) (err error) {
	for chunk := range slices.Chunk(p, writeBytes) {
		if c.Conn == net.Conn(c.socket) {
			_, err = c.Write(chunk)
		} else {
			err = c.socket.writeThrough(c.Conn, chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
