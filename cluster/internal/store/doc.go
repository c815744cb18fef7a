// Package store keeps a node's state: what the committed entries of the log add
// up to. It runs on Pebble with no write-ahead log, because the raft log is one.
//
// # Applying
//
// [Store.Apply] writes the effects of some entries and the index of the last in
// one atomic batch, and does not sync. A crash therefore leaves the state as of
// some earlier entry, whole, and the caller applies the rest again. It may trim
// its log only up to [Store.Durable]. The outcome depends on the entries alone:
// not on how they are grouped into calls, on restarts, or on this node's clock.
//
// # Rows
//
// Each value is a message from package messages. A name is a tree's name after
// its length as a varint; other integers are 8 bytes, big-endian.
//
//	01                    StateMeta
//	02 tree               StoredTree
//	03 epoch lane         StoredLane
//	04 epoch name key     StoredIdempotency
//	05 site               LinkSettings
//	06 id                 StoredDictionary
//	07 name name number   an encoded Record of a tree, prepared by a site
//	08 deadline name key  empty: a key that may expire then
//	09 name position row  StoredGrave
//	10 name key           StoredValue, in an lww tree
//	11, 12, 13 name row   StoredCells, in a counter, set or register tree
//	20 generation name position   FeedRow, by its last position
//
// An epoch is ten minutes of the site's clock. Only the current one and the one
// before are kept, so that two range deletions expire all retry records.
//
// # Dumps
//
// Snapshots and backups have one format. Its integers are little-endian.
//
//	| "HELIODMP" | format version 4 | frame ... |
//	frame: | length 4 | CRC-32C of the length 4 | CRC-32C of the body 4 | DumpPart |
//
// The first frame has the StateMeta, and the last the SHA-256 of all before it.
// Those between have the other rows in order. [Store.Stage] turns a dump into
// tables beside the state, and [Store.Install] swaps them in atomically.
//
// # Failure
//
// The first disk error or corruption, wherever it is met, goes to Options.Failed,
// and every later call returns it. Pebble cannot be stopped after some errors, a
// failed write of its manifest among them. Calls still return then, and Close
// cuts Pebble off from the directory, but its goroutines and memory stay. A disk
// that hangs without an error holds up whichever call needs it, Close included.
package store
