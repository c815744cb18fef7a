package rules

import "errors"

// ErrCorrupt marks stored bytes that are not what was written, as opposed to a
// disk that reports an error. A node can recover from it by being seeded again.
var ErrCorrupt = errors.New("stored data is corrupt")

// Unreadable is what a machine panics with when the state has failed. That is no bug, so it needs no stack.
type Unreadable struct{ Cause error }

func (u Unreadable) Error() string { return "read the state for a link: " + u.Cause.Error() }

func (u Unreadable) Unwrap() error { return u.Cause }
