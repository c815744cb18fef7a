package cluster

import "github.com/heliograph-kv/heliograph/messages"

// Abort stops a node with no handover.
func (n *Node) Abort() { n.stop() }

// Endpoints returns the client addresses that the node would give a client.
func (n *Node) Endpoints() []*messages.Endpoint { return n.engine.Endpoints() }
