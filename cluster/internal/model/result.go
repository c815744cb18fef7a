package model

import (
	"github.com/heliograph-kv/heliograph/messages"
)

// Result describes a write that took effect.
type Result struct {
	Time, Writer uint64
	Copies       int
	// More is nil unless there are counts, a lease's TTL, a revision, or the progress of a range delete.
	More *messages.WriteException
}
