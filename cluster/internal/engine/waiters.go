package engine

import (
	"math/rand/v2"
	"sync"
)

// waiters matches the actors' answers to the goroutines that asked.
type waiters[Answer any] struct {
	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan Answer
}

// add returns a new id, and where its answer will arrive.
func (w *waiters[Answer]) add() (uint64, <-chan Answer) {
	answer := make(chan Answer, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == nil {
		// The primary may still answer calls that this node forwarded before it restarted.
		w.waiting, w.last = map[uint64]chan Answer{}, rand.Uint64N(1<<62)
	}
	w.last++
	w.waiting[w.last] = answer
	return w.last, answer
}

// take stops waiting for an id, and returns its channel if it still was.
func (w *waiters[Answer]) take(id uint64) chan<- Answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	answer := w.waiting[id]
	delete(w.waiting, id)
	return answer
}

func (w *waiters[Answer]) resolve(id uint64, answer Answer) {
	if waiter := w.take(id); waiter != nil {
		waiter <- answer
	}
}
