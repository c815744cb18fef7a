// Package datadir owns a node's data directory: its lock, its identity and the
// places of its log and state.
//
//	LOCK           held while a node runs
//	identity.json  the format, id, name, kind and latest roster, with a checksum
//	log/           see package raftlog
//	state/         see package store
//	restoring/     an archive that is being replayed, until the site is founded
//	set-aside/     the last log, state and identity that were given up
//
// A site's member is a directory, known by a random id. The id stands for all
// the votes and entries that the log has promised to keep, so the two are only
// ever given up together. [Dir.SetAside] first writes the next identity to a
// file of its own; from then on the move is decided, and [Open] completes it if
// a crash cut it short.
package datadir
