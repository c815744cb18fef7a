// Package client is the [session.Backend] that reaches a site over the network.
// It is not for import: kv.Dial is its public face.
//
// It makes single attempts, and decides where each one goes. An address says
// little about that, since a load balancer may stand behind it, so every new
// connection begins with a hello that tells which node it leads to. One that
// leads to a witness is dropped; the others are pooled by node. Every answer
// repeats the hello, and requests go to the node with the best one: the primary
// of the highest term, or else a node that can forward to it.
//
// A killed node resets its connections, but a frozen one is only silent. So while
// an attempt is slow, the client surveys the other nodes, and gives the attempt
// up as soon as one of them knows a newer primary. Dials and surveys run in the
// background, and no caller waits on any one of them.
//
// A client that discovers asks, with each hello, for the addresses that the site's data
// nodes advertise, and adds them to those it was given. Each new connection to such an
// address begins with a request that has no token, and is dropped unless it leads to the
// node that was listed. While any of those addresses may still work, a given address must
// show in the same way that it leads to their site.
//
// A watch has a connection of its own, outside the pool. So it never takes one
// from a call, and TCP holds back a slow watcher without holding back any other.
// It starts again once any answer tells of a new primary, or after a silence.
package client
