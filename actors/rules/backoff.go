package rules

import "time"

// Backoff yields the pauses between attempts. Each is twice the last, from First
// up to Longest.
type Backoff struct {
	First, Longest time.Duration

	last time.Duration
}

// Next returns the pause before the next attempt.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Longest)
	return b.last
}

// Reset follows a success.
func (b *Backoff) Reset() { b.last = 0 }
