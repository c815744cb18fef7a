package archive

import "time"

// maxClockStep is how far the site's clock may be set, or two nodes' may differ, within one run.
// Beyond it the times of a span would claim moments that it does not have.
const maxClockStep = time.Minute

// reading is what the site's clock showed at some moment between two of this process's own.
type reading struct {
	site            int64
	asked, answered time.Time
}

// clockHasStepped reports whether a reading does not follow from the archive's end, or from the last reading.
func (k *keeper) clockHasStepped(now reading) bool {
	if k.end.Run != 0 && time.Duration(k.end.Time-now.site) > maxClockStep {
		return true
	}
	last := k.clock
	return !last.asked.IsZero() && time.Duration(now.site-last.site) > now.answered.Sub(last.asked)+maxClockStep
}

// steadyNow is this machine's time, as if nobody had set its clock since the archive began.
func (k *keeper) steadyNow() int64 { return k.began.UnixNano() + int64(time.Since(k.began)) }
