// Package seams lets package clustertest put a disk and a network of its own
// under a node, without either showing in cluster.Config. They travel in the
// context that is given to cluster.Open.
package seams

import (
	"context"
	"net"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Seams replace parts of a node's surroundings. A zero field leaves the real one.
type Seams struct {
	// FS holds the node's directory.
	FS vfs.FS
	// Dial connects to another node's peer port.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Abort is where cluster.Open stores a function that stops the node with no
	// handover, and returns once it has stopped.
	Abort *func()
}

type key struct{}

// With returns a context that carries s.
func With(ctx context.Context, s Seams) context.Context { return context.WithValue(ctx, key{}, s) }

// From returns the seams that a context carries, or else the zero Seams.
func From(ctx context.Context) Seams {
	s, _ := ctx.Value(key{}).(Seams)
	return s
}
