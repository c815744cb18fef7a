package watch

import (
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// source is a tree's feed or, for a history tree, its journal.
type source struct {
	tree    string
	history bool
}

// sleeper is the part of a watcher that can be parked. Meanwhile its position is the dispatcher's.
type sleeper struct {
	prefix string
	// wants is asked about the records whose keys have the prefix.
	wants func(*messages.Record) bool
	// In a journal the position is a revision, and there is no incarnation.
	incarnation, position uint64
	woken                 chan struct{}
}

// dispatcher reads one source on behalf of its parked watchers.
type dispatcher struct {
	state *state.State
	source
	// watchers is the hub's to count.
	watchers int

	changed, stopped chan struct{}
	running          sync.WaitGroup

	mu sync.Mutex
	// No record through this position of this incarnation is for a parked watcher.
	through, incarnation uint64
	// within is how far a journal's next revision has been read, if its index is not 0.
	within model.Moment
	// restarts counts the times that a watcher has set those.
	restarts uint64
	// parked is by the length of a prefix, and then by the prefix.
	parked map[int]map[string]map[*sleeper]struct{}
}

func newDispatcher(state *state.State, from source) *dispatcher {
	d := &dispatcher{
		state: state, source: from, changed: make(chan struct{}, 1), stopped: make(chan struct{}),
		parked: map[int]map[string]map[*sleeper]struct{}{},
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
func (d *dispatcher) park(w *sleeper) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.parked) == 0 {
		d.through, d.incarnation, d.within = w.position, w.incarnation, model.Moment{}
		d.restarts++
		wake.Signal(d.changed) // News that came with nobody parked was passed over.
	} else if w.position < d.through || (w.position == d.through && d.within.Index > 0) || w.incarnation != d.incarnation {
		return false
	}
	length := len(w.prefix)
	if d.parked[length] == nil {
		d.parked[length] = map[string]map[*sleeper]struct{}{}
	}
	if d.parked[length][w.prefix] == nil {
		d.parked[length][w.prefix] = map[*sleeper]struct{}{}
	}
	d.parked[length][w.prefix][w] = struct{}{}
	return true
}

// unpark gives a watcher its position back, whether or not it has been woken.
func (d *dispatcher) unpark(w *sleeper) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.release(w)
}

func (d *dispatcher) release(w *sleeper) {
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
func (d *dispatcher) wake(watchers map[*sleeper]struct{}, record *messages.Record) {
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
	from, within, restarts, anyParked := d.through, d.within, d.restarts, len(d.parked) > 0
	d.mu.Unlock()
	if !anyParked {
		return
	}
	var wakeConcerned func() (more, sound bool)
	if d.history {
		wakeConcerned = d.readJournal(model.Moment{Revision: int64(from) + 1, Index: within.Index})
	} else {
		wakeConcerned = d.readFeed(from)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.restarts != restarts {
		return // A watcher has parked afresh, and has signalled.
	}
	if more, sound := wakeConcerned(); !sound {
		// Each watcher will meet the same trouble in its own read, and report it.
		for _, byPrefix := range d.parked {
			for _, watchers := range byPrefix {
				d.wake(watchers, nil)
			}
		}
	} else if more {
		wake.Signal(d.changed)
	}
}

// readFeed reads a page with no lock. The function that it returns moves the dispatcher over it.
func (d *dispatcher) readFeed(after uint64) func() (more, sound bool) {
	page, err := d.state.ReadFeed(d.tree, after, pageBytes)
	return func() (more, sound bool) {
		if err != nil || page.Trimmed || page.IsHistory || page.Incarnation != d.incarnation {
			return false, false
		}
		var record messages.Record
		for item := range page.After(d.through) {
			if len(d.parked) == 0 {
				break
			}
			if codec.DecodeRecord(item.Encoded, &record) != nil {
				return false, false
			}
			if isChange(&record) {
				d.wakeFor(&record)
			}
			d.through = item.Position
		}
		return d.through < page.Head, true
	}
}

// readJournal is readFeed for a history tree. It moves by whole revisions, and notes how far it is within one.
func (d *dispatcher) readJournal(from model.Moment) func() (more, sound bool) {
	page, err := d.state.ReadChanges(model.ChangeQuery{Tree: d.tree, Keys: model.Spans{{}}, From: from, KeysOnly: true})
	return func() (more, sound bool) {
		if err != nil || page.Gone {
			return false, false
		}
		var record messages.Record
		for _, change := range page.Changes {
			d.through, record.Key = uint64(change.Revision-1), change.Entry.Key
			d.wakeFor(&record)
		}
		// A watcher may have parked in the future, and no other could then park behind it.
		d.through, d.within = uint64(min(page.Next.Revision-1, page.Revisions.Latest)), page.Next
		return page.Next.Revision <= page.Revisions.Latest, true
	}
}

func (d *dispatcher) wakeFor(record *messages.Record) {
	for length, byPrefix := range d.parked {
		if length <= len(record.Key) {
			d.wake(byPrefix[string(record.Key[:length])], record)
		}
	}
}
