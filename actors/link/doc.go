// Package link holds the rules by which sites ship their trees to each other. It
// is not for import.
//
// A link is two connections, one dialled by each site's primary. On its own
// connection a site has a [Shipper] for each tree, and on the other a [Receiver].
// The [Manager] is their parent: it dials, welcomes callers, starts children and
// restarts those that panic, and answers operators. A frame never visits it:
//
//	applier ─► shipper ─► pipe ═══► pipe ─► receiver ─► role actor
//	              ▲                          │     ▲        │
//	              └────── pipe ◄═══ pipe ◄───┘     └────────┘
//	                      acknowledgement            reply
//
// All three are a [rules.Machine]. They read the site's state through [Source],
// which may wait for the disk, and they write nothing: every change is a step that
// the role actor puts in the log. They own no goroutine, clock or socket.
//
// What the trees of a link must share is in the router, under one lock that is never
// held during a read. [Manager.Route] runs it on the sender's goroutine. It finds
// the child that a message is for, hands out permits to ship while the link's window
// has room, bounds what waits for receivers, and keeps each shipper's latest report
// for the status.
//
// After a restore or a recovery a link is dormant: it dials only once the other site has called.
//
// The manager also hands one-way trees over (handover.go), and keeps out a second process
// that calls under a linked site's name (rivals.go).
//
// Nothing here is remembered. A receiver commits each shipment together with its
// cursor, and that cursor is the only truth about progress: after a failover, a
// refusal, a panic or any other doubt, a shipper says hello and is told where to go
// on from.
package link
