// Package raftlog keeps a node's raft log and hard state on disk. It is the
// only write-ahead log that a node has: the state is rebuilt from it after a crash.
//
// # Format
//
// The log is a chain of segment files named SEQUENCE-SALT.log. A segment is a
// run of records, with integers in little-endian order:
//
//	| salt 8 | CRC-32C 4 | length 4 | kind 1 | flags 1 | protobuf body |
//
// The CRC covers all else in the record. The salt is random for each segment,
// so neither what a recycled file held before nor a user's value can pass for a
// record.
//
// Each [Log.Append] writes one group: its entries, then the hard state. A group
// counts whole or not at all, and its first record is flagged. A segment's first
// group begins with a checkpoint, which names the entry that the segment follows
// and the segment before it. Entries within a segment are contiguous: to
// overwrite a suffix, or to reset the log, is to start a new segment.
//
// # Torn or corrupt
//
// A segment gets its name only after its first group is synced, and a group is
// written only after the one before it is synced. So damage is a torn tail, and
// is dropped, only if it is in the newest segment, past the first group, with no
// group after it. Anything else is corruption. That leaves the very last group,
// which [Log.Close] or an idle Append therefore seals with an empty one.
//
// # Concurrency
//
// Append, Trim and Close wait for the disk and for each other. Read and Usage
// may run beside them, and never wait for a sync.
package raftlog
