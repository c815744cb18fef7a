package cluster

import (
	"context"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/engine"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// closeGrace is how long Close lets a handover and requests in progress take.
const closeGrace = 5 * time.Second

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	hostSlot //nolint:unused // Package binding fills and reads it.
	host     *front.Host
	engine   *engine.Engine
	client   *kv.Client
	handler  http.Handler
	// server is nil on a node with no API port.
	server  *front.Server
	apiAddr string
	done    chan struct{}
}

type hostSlot = binding.Slot[*front.Host] //nolint:unused // As above.

// Handler returns the HTTP API, for the host to mount in its own server. It checks
// tokens if the node has any; who else can reach it is the host's business.
func (n *Node) Handler() http.Handler { return n.handler }

// APIAddr returns the address that the API listens on, or "" if there is none.
func (n *Node) APIAddr() string { return n.apiAddr }

// PeerAddr returns the address at which other nodes reach this one, or "" if
// there is none.
func (n *Node) PeerAddr() string { return n.engine.Rules.Address }

// Shutdown hands the site over if the node is its primary, lets requests in
// progress finish, and stops the node. When ctx ends it stops waiting for those
// two, and stops the node all the same. It returns what [Node.Err] then would.
func (n *Node) Shutdown(ctx context.Context) error {
	n.engine.Retire(ctx)
	n.host.Shutdown(ctx)
	if n.server != nil {
		_ = n.server.Shutdown(ctx) // Requests that are cut off learn of it themselves.
	}
	n.stop()
	return n.engine.Err()
}

func (n *Node) stop() {
	n.engine.Stop()
	<-n.done
}

// Close is [Node.Shutdown] with five seconds' grace. It may be called more than once.
func (n *Node) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	return n.Shutdown(ctx)
}

// Done is closed once the node has stopped, by request or by itself.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, or failed to stop cleanly. It is nil
// until [Node.Done] is closed.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.engine.Err()
	default:
		return nil
	}
}
