// Package store keeps a node's rows on disk. It owns Pebble and its failures,
// durability, and dumps. It does not know what a row means: package state does.
//
// # Rows
//
// A row is a key and its bytes. The first byte of a key is from 0x02 to 0xfe. The
// store keeps one row of its own, the StateMeta under the key 0x01, which says
// through which entry of the log the others are up to date.
//
// [Store.Read] lends a [View] of the rows, and [Store.Write] lends a [Batch]. Both
// are plain values that last for the call, during which Pebble stays open. A
// [Snapshot] lasts until it is closed, and is read a page at a time.
//
// # Where the bytes are
//
// In format 1 every row is in Pebble's tables, and each compaction moves it. Once
// the site is at level 2, the store turns to format 2 as it goes, with no step of
// migration: it reads both kinds, and writes the new.
//
//   - A row of 128 bytes or more, in the spaces from [FirstValueSpace], leaves its key for a
//     file NNNNNN.blob when its table is first merged with another (separation.go).
//   - A row of the feed of 2 KiB or more is compressed into the file feed-GENERATION,
//     and Pebble holds a reference with its checksum (feedrows.go). The files are synced
//     before each flush, and one is removed when no crash or reader can need it.
//
// When writes have all but stopped, the keeper merges Pebble's levels into one, if they are
// deep (keeper.go) or hold much that is dead (survey.go). What snapshots keep is bounded (pins.go).
//
// None of that shows in a dump or in the meta, so nodes need not agree on it.
//
// # Durability
//
// Pebble runs with no write-ahead log, because the raft log is one. A write commits
// its rows and its meta atomically, and does not sync. A crash therefore leaves the
// rows as of some earlier write, whole, and the caller applies the later entries
// again. It may trim its log only up to [Store.Durable].
//
// # Dumps
//
// What a member is seeded from and what a backup holds are both dumps. Their
// integers are little-endian.
//
//	| "HELIODMP" | format 4 | frame ... |
//	frame: | length 4 | CRC-32C of the length 4 | CRC-32C of the body 4 | DumpPart |
//
// The first frame has the StateMeta, and the last the SHA-256 of all before it.
// Those between have the other rows in order. [Store.Stage] turns a dump into
// tables beside the rows, and [Store.Install] swaps them in atomically.
//
// A backup is an [Excerpt] of the rows. From format 2, each of its frames of rows is compressed.
//
// Formats are numbered as levels are, and all have this framing. StateMeta.format
// is the oldest that can hold the rows, and [Dump.Stream] writes that one or any
// later. Format 1 leaves the site's level out of the roster. A reader takes every
// format up to messages.MaxLevel.
//
// # Failure
//
// The first disk error or corruption, wherever it is met, goes to Options.Failed,
// and every later call returns it. Only a check reports damage and goes on (scrub.go). Pebble cannot be stopped after some errors, a
// failed write of its manifest among them. Calls still return then, and Close
// cuts Pebble off from the directory, but its goroutines and memory stay. A disk
// that hangs without an error holds up whichever call needs it, Close included.
package store
