// Package actors runs a node's actors under one supervisor. It is not for import.
//
//	call ─► role ─► election ─┬─► log writer
//	         ▲        │  ▲    ├─► other nodes' election actors
//	         └────────┘  │    ├─► monitor
//	          progress   └────┴─► applier
//
// [Settings.BeginLife] decides from a node's directory which life it leads, and
// assembles that life's machines. The engine, the simulator and the tests of the
// election rules all call it, and route messages by [TargetOfPeer] and its like.
//
// [Start] makes each machine an actor, which is a thin shell around a
// [rules.Machine]. The role rules do no I/O. The election rules read old entries of
// the log, and the link rules read the state. The log writer, the applier and the
// monitor write, through [Log], [State] and [Observer]. A shell steps its machine
// through all that is in its mailbox, and only then flushes it, so that load makes
// batches larger with no timer.
//
// Mailboxes are unbounded, and bounded by what is sent to them: writes are capped
// at admission, and the log writer and applier are given one job at a time.
//
// On a primary, the links actor has a shipper and a receiver as its children for
// each linked tree and site. One that panics is started again after a pause. No
// other actor is: their state is the node's promises, so a panic or a disk error
// in one stops the node, and [Host.Fail] is told why.
package actors
