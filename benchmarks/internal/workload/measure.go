package workload

import (
	"math"
	"slices"
	"time"
)

// Figures describes the calls that were answered in a span of time.
type Figures struct {
	PerSecond         float64
	P50, P99, Longest time.Duration
	// LongestGap is the longest wait from one answer to the next, of any callers.
	LongestGap time.Duration
}

// Measure describes the calls that succeeded between two moments.
func (l *Load) Measure(from, to time.Time) Figures {
	return measure(l.history(), from.Sub(l.began), to.Sub(l.began))
}

func measure(calls history, from, to time.Duration) Figures {
	var gap time.Duration
	var latencies []time.Duration
	previous := from
	for i := range calls.length {
		c := calls.at(i)
		if c.answered > to {
			break
		}
		if c.answered >= from {
			latencies = append(latencies, c.answered-c.sent)
			gap = max(gap, c.answered-previous)
		}
		previous = c.answered
	}
	figures := Latencies(latencies)
	figures.PerSecond = float64(len(latencies)) / (to - from).Seconds()
	figures.LongestGap = max(gap, to-previous)
	return figures
}

// Latencies sorts its argument, and gives its quantiles by the nearest-rank method.
func Latencies(all []time.Duration) Figures {
	if len(all) == 0 {
		return Figures{}
	}
	slices.Sort(all)
	rank := func(quantile float64) time.Duration { return all[int(math.Ceil(quantile*float64(len(all))))-1] }
	return Figures{P50: rank(0.5), P99: rank(0.99), Longest: rank(1)}
}
