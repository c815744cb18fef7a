package cluster

import (
	"context"
	"net"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SetSeams puts a test's disk and network under a node.
func (c *Config) SetSeams(fs vfs.FS, dial func(context.Context, string) (net.Conn, error)) {
	c.seams = seams{fs: fs, dial: dial}
}

// Abort stops a node with no handover.
func (n *Node) Abort() {
	n.engine.Stop()
	<-n.done
}
