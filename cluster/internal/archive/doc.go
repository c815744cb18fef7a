// Package archive keeps a site's past in a directory, and makes a backup of any moment of it.
//
// # What an archive is
//
// Applying the log is deterministic, so a base backup and the entries after it give the
// state at any later entry. The moment T is the state before the first entry that is stamped later.
//
// A run is an unbroken stretch of one log. A new one begins whenever a node cannot go on from
// the last entry: its log has been trimmed, or the site was restored or rolled back. So does one
// when the site's clock steps. A span is the time from a base to the end of the entries that
// follow it with no hole.
//
// [Keep] asks for entries twice a second, and for a base beside that, so that a long base loses none.
// It never reads what it has written but for the headers, and so needs no key to decrypt.
//
// # Files
//
//	TIME_ARCHIVE_rRUN_INDEX-INDEX.base      the state as of an entry
//	TIME_ARCHIVE_rRUN_AFTER-LAST.changes    the entries after one, through another
//
// ARCHIVE is a random id. A file of changes is complete through its TIME, so one with no
// entries marks a time at which nothing had happened. Spans follow from the names alone.
//
// A file is one or more pieces. Each is a [header], little-endian, and then a payload, which may
// be encrypted with age. A base's payload is a dump. Changes are zstd of entries, each after its
// length as a varint. Small files are merged by joining their pieces, so files may overlap.
package archive
