package sim

import (
	"time"
	"unsafe"
)

// firstDay is a little before the store's retry records begin a new epoch.
var firstDay = time.Date(2030, 1, 1, 0, 9, 57, 0, time.UTC)

// reading returns what time.Now would on a machine whose wall clock has been set
// by skew. The rules take timeouts from the monotonic part and timestamps from the
// wall, and package time has no call that moves one without the other.
func reading(elapsed, skew time.Duration) time.Time {
	now := anchor.Add(firstDay.Add(elapsed + skew).Sub(anchor))
	(*struct {
		wall      uint64
		monotonic time.Duration
	})(unsafe.Pointer(&now)).monotonic = elapsed
	return now
}

// anchor only lends a time that has a monotonic part.
var anchor = time.Now()
