// Package messages holds the protobuf schemas of all that crosses a wire, rests
// on disk or passes between a node's actors, and the code generated from them.
//
// It is not for import: only the encodings are stable, not the Go names. A
// field's number is never reused, and a new field must be safe to ignore, since
// nodes of different releases share a site during a rolling upgrade.
package messages

//go:generate go tool -modfile=../.ci/buf.mod buf generate
