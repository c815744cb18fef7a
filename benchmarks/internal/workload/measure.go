package workload

import (
	"math"
	"slices"
	"time"
)

// Figures describes the writes that were acknowledged in a span of time.
type Figures struct {
	PerSecond         float64
	P50, P99, Longest time.Duration
	// LongestGap is the longest wait from one acknowledgement to the next, of any writers.
	LongestGap time.Duration
}

// Measure describes the writes that were acknowledged between two moments.
func (l *Load) Measure(from, to time.Time) Figures {
	return measure(l.history(), from.Sub(l.began), to.Sub(l.began))
}

func measure(history []write, from, to time.Duration) Figures {
	var figures Figures
	var latencies []time.Duration
	previous := from
	for _, w := range history {
		if w.acked > to {
			break
		}
		if w.acked >= from {
			latencies = append(latencies, w.acked-w.sent)
			figures.LongestGap = max(figures.LongestGap, w.acked-previous)
		}
		previous = w.acked
	}
	figures.LongestGap = max(figures.LongestGap, to-previous)
	if len(latencies) > 0 {
		slices.Sort(latencies)
		figures.PerSecond = float64(len(latencies)) / (to - from).Seconds()
		figures.P50, figures.P99, figures.Longest = rank(latencies, 0.5), rank(latencies, 0.99), rank(latencies, 1)
	}
	return figures
}

// rank returns a quantile by the nearest-rank method.
func rank(sorted []time.Duration, quantile float64) time.Duration {
	return sorted[int(math.Ceil(quantile*float64(len(sorted))))-1]
}

// Spread sums up one figure over several rounds.
type Spread struct{ Least, Median, Most float64 }

// SpreadOf needs at least one round.
func SpreadOf(rounds []float64) Spread {
	sorted := slices.Sorted(slices.Values(rounds))
	last := len(sorted) - 1
	return Spread{Least: sorted[0], Median: (sorted[last/2] + sorted[(last+1)/2]) / 2, Most: sorted[last]}
}
