package watch

import (
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// dispatcher reads one tree's feed on behalf of its parked watchers.
type dispatcher struct {
	state *state.State
	tree  string
	// watchers is the hub's to count.
	watchers int

	changed, stopped chan struct{}
	running          sync.WaitGroup

	mu sync.Mutex
	// No record through this position of this incarnation is for a parked watcher.
	through, incarnation uint64
	// parked is by the length of a prefix, and then by the prefix.
	parked map[int]map[string]map[*watcher]struct{}
}

func newDispatcher(state *state.State, tree string) *dispatcher {
	d := &dispatcher{
		state: state, tree: tree, changed: make(chan struct{}, 1), stopped: make(chan struct{}),
		parked: map[int]map[string]map[*watcher]struct{}{},
	}
	d.running.Go(func() {
		for {
			select {
			case <-d.changed:
				d.readOn()
			case <-d.stopped:
				return
			}
		}
	})
	return d
}

func (d *dispatcher) stop() {
	close(d.stopped)
	d.running.Wait()
}

// park takes over a watcher's position, unless the dispatcher has passed it.
func (d *dispatcher) park(w *watcher) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.parked) == 0 {
		d.through, d.incarnation = w.position, w.incarnation
		wake.Signal(d.changed) // News that came with nobody parked was passed over.
	} else if w.position < d.through || w.incarnation != d.incarnation {
		return false
	}
	length := len(w.prefix)
	if d.parked[length] == nil {
		d.parked[length] = map[string]map[*watcher]struct{}{}
	}
	if d.parked[length][w.prefix] == nil {
		d.parked[length][w.prefix] = map[*watcher]struct{}{}
	}
	d.parked[length][w.prefix][w] = struct{}{}
	return true
}

// unpark gives a watcher its position back, whether or not it has been woken.
func (d *dispatcher) unpark(w *watcher) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.release(w)
}

func (d *dispatcher) release(w *watcher) {
	byPrefix := d.parked[len(w.prefix)]
	if _, parked := byPrefix[w.prefix][w]; !parked {
		return
	}
	w.position = max(w.position, d.through)
	if delete(byPrefix[w.prefix], w); len(byPrefix[w.prefix]) == 0 {
		delete(byPrefix, w.prefix)
	}
	if len(byPrefix) == 0 {
		delete(d.parked, len(w.prefix))
	}
}

// wake wakes those that want a record, or all if it is nil.
func (d *dispatcher) wake(watchers map[*watcher]struct{}, record *messages.Record) {
	for w := range watchers {
		if record == nil || w.wants(record) {
			d.release(w)
			wake.Signal(w.woken)
		}
	}
}

// readOn takes one page, and calls for another turn if there may be more.
func (d *dispatcher) readOn() {
	d.mu.Lock()
	from, anyParked := d.through, len(d.parked) > 0
	d.mu.Unlock()
	if !anyParked {
		return
	}
	page, err := d.state.ReadFeed(d.tree, from, pageBytes)

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.through != from {
		return // A watcher has parked afresh, and has signalled.
	}
	if err != nil || page.Trimmed || page.Incarnation != d.incarnation || d.wakeConcerned(page) != nil {
		// Each watcher will meet the same trouble in its own read, and report it.
		for _, byPrefix := range d.parked {
			for _, watchers := range byPrefix {
				d.wake(watchers, nil)
			}
		}
	} else if d.through < page.Head {
		wake.Signal(d.changed)
	}
}

func (d *dispatcher) wakeConcerned(page *messages.FeedPage) error {
	var record messages.Record
	for item := range page.After(d.through) {
		if len(d.parked) == 0 {
			break
		}
		if err := codec.DecodeRecord(item.Encoded, &record); err != nil {
			return err
		}
		for length, byPrefix := range d.parked {
			if length <= len(record.Key) && isChange(&record) {
				d.wake(byPrefix[string(record.Key[:length])], &record)
			}
		}
		d.through = item.Position
	}
	return nil
}
