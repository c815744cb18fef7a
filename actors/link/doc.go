// Package link holds the rules by which sites ship their trees to each other. It
// is not for import.
//
// A link is two connections, one dialled by each site's primary. On its own
// connection a site has a [Shipper] for each tree, and on the other a [Receiver].
// The [Manager] is their parent: it keeps the connections, shares their window
// among the trees, and answers operators. All three are a [rules.Machine], and
// read the state through [Source].
//
// Nothing here is remembered. A receiver commits each shipment together with its
// cursor, and that cursor is the only truth about progress: after a failover, a
// refusal or any other doubt, a shipper says hello and is told where to go on from.
package link
