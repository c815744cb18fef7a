// Package gossip runs memberlist over the node's transport, and reports which
// of the site's nodes are alive, and where they take clients.
//
// It is a second opinion beside the heartbeats: memberlist asks other nodes to
// probe one that does not answer, so it can tell a dead node from a broken link.
// The owner hands over what arrives ([Gossip.Packet], [Gossip.Stream]) and says
// who should be there ([Gossip.SetPeers]).
//
// Three things are added to memberlist:
//
//   - It knows only IP addresses, resolved once. Here a member's name holds its
//     id and its address as text, every member has the same dummy IP, and the
//     transport resolves the address at each dial.
//   - It never looks for a node that it has given up. Here each missing peer is
//     joined again every few intervals, which mends partitions and restarts.
//   - It believes any report of a death, even from a node that has gone deaf and
//     thinks everyone dead. Here a node is reported dead only if it also fails
//     to answer a ping of our own.
//
// For each id, Alive and Dead alternate, beginning with Alive. A restart too
// quick to be taken for a death raises neither; heartbeats show those.
package gossip
