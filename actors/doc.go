// Package actors runs a node's actors under one supervisor. It is not for import.
//
//	call ─► role ─► election ─┬─► log writer
//	         ▲        │  ▲    ├─► other nodes' election actors
//	         └────────┘  │    ├─► monitor
//	          progress   └────┴─► applier
//
// Each actor is a thin shell around a [rules.Machine]: the election rules and the
// role rules, which do no I/O, and the log writer, applier and monitor here,
// which do theirs through [Log], [State] and [Observer]. A shell steps its
// machine through all that is in its mailbox, and only then flushes it, so that
// load makes batches larger with no timer.
//
// Mailboxes are unbounded, and bounded by what is sent to them: writes are capped
// at admission, and the log writer and applier are given one job at a time.
//
// On a primary, the links actor has a shipper and a receiver as its children for
// each linked tree and site. One that panics is started again after a pause. No
// other actor is: their state is the node's promises, so a panic or a disk error
// in one stops the node, and [Host.Fail] is told why.
package actors
