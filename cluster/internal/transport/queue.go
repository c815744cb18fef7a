package transport

import (
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

// parcelOverhead stands for the memory that a message takes beyond its encoding.
const parcelOverhead = 256

// parcel is a message with the size of its encoding.
type parcel struct {
	message *messages.PeerMessage
	size    int
}

func (p parcel) cost() int { return p.size + parcelOverhead }

// queue holds a circuit's messages, for many senders and one taker.
type queue struct {
	maxBytes int
	// ready gets a token when the queue stops being empty.
	ready chan struct{}

	mu      sync.Mutex
	parcels []parcel
	// bytes also counts the parcels that were taken and are not yet released.
	bytes int
}

// push reports whether there was room. An idle queue has room for any message.
func (q *queue) push(p parcel) bool {
	q.mu.Lock()
	if q.bytes > 0 && q.bytes+p.cost() > q.maxBytes {
		q.mu.Unlock()
		return false
	}
	q.bytes += p.cost()
	q.parcels = append(q.parcels, p)
	first := len(q.parcels) == 1
	q.mu.Unlock()
	if first {
		wake.Signal(q.ready)
	}
	return true
}

// take returns all that waits, in exchange for a slice to use again.
func (q *queue) take(spare []parcel) []parcel {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.parcels
	q.parcels = spare[:0]
	return taken
}

// release frees the room and the messages of parcels that were taken.
func (q *queue) release(parcels []parcel) {
	bytes := 0
	for _, p := range parcels {
		bytes += p.cost()
	}
	clear(parcels)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.bytes -= bytes
}

func (q *queue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes == 0
}
