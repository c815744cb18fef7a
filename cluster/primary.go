package cluster

import "context"

// WhilePrimary calls fn each time that this node becomes its site's primary, and
// cancels fn's context, with the cause [kv.ErrDeposed], when that term ends.
//
// A node that is cut off learns of its end late, so two nodes may briefly both run
// fn. Writes made with fn's context are fenced: no later primary takes them, and
// they get [kv.ErrDeposed]. Each linked site has a primary of its own.
//
// It returns fn's result if fn returns within its term, ctx's error once that
// ends, and [kv.ErrClosed] once the node has stopped. On a witness it only waits.
func (n *Node) WhilePrimary(ctx context.Context, fn func(context.Context) error) error {
	return n.engine.WhilePrimary(ctx, fn)
}
