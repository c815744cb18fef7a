// Package election holds the rules by which a site agrees on a primary and on
// its log. It is not for import.
//
// [Core] is a member's rules: etcd raft, and around it failure detection, the
// witness gate, health, handovers, membership, levels and snapshots. [Lobby] is the
// rules of a node that is not a member: one that is empty, or whose directory is
// damaged. Both are a [rules.Machine], and neither starts a goroutine, reads a
// clock or writes anything. The one call that they make outward is to
// [LogReader], for entries too old to be in memory.
//
// Timing decides only when to try something. What is safe follows from terms,
// votes and logs alone.
package election
