package watch

import (
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

// Hub is the watches on one state.
type Hub struct {
	state *state.State
	// inTouch reports whether the node hears from a primary.
	inTouch func() bool

	mu    sync.Mutex
	trees map[source]*dispatcher
}

// NewHub returns a hub with no watches. It has goroutines only while it has some.
func NewHub(state *state.State, inTouch func() bool) *Hub {
	return &Hub{state: state, inTouch: inTouch, trees: map[source]*dispatcher{}}
}

// Notify follows an apply. It never blocks.
func (h *Hub) Notify(changed *messages.Changed) {
	if changed.Links {
		h.NotifyAll() // The incarnation may be new.
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, tree := range changed.Trees {
		for _, history := range [...]bool{false, true} {
			if d := h.trees[source{tree, history}]; d != nil {
				wake.Signal(d.changed)
			}
		}
	}
}

// NotifyAll follows the replacement of the whole state.
func (h *Hub) NotifyAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, d := range h.trees {
		wake.Signal(d.changed)
	}
}

func (h *Hub) enter(from source) *dispatcher {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := h.trees[from]
	if d == nil {
		d = newDispatcher(h.state, from)
		h.trees[from] = d
	}
	d.watchers++
	return d
}

func (h *Hub) leave(d *dispatcher) {
	h.mu.Lock()
	d.watchers--
	last := d.watchers == 0
	if last {
		delete(h.trees, d.source)
	}
	h.mu.Unlock()
	if last {
		d.stop()
	}
}
