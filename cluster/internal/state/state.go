package state

import (
	"sync/atomic"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Options says where a state lives, what it may use, and who hears of its failure.
type Options = store.Options

// State is what the applied entries add up to. Apply, Changed, Linked, Install and
// Rebase belong to one goroutine; the other methods are safe on any.
type State struct {
	store   *store.Store
	applier *applier
	counts  counts
	onCheck func(*Dump)
	// lastHistory spares the reads that come between two writes from each reading their tree's row.
	lastHistory atomic.Pointer[treeAt]
}

// Open opens the state in a directory, or makes an empty one. Damage is reported
// as datadir.ErrCorrupt.
func Open(options Options) (_ *State, err error) {
	s := new(State)
	if s.store, err = store.Open(options, s.load); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *State) load(rows store.Reader, meta *messages.StateMeta) (err error) {
	s.applier, err = newApplier(rows, meta)
	return err
}

// Meta describes the state as of the last Apply, Install or Rebase. The caller
// must not change it.
func (s *State) Meta() *messages.StateMeta { return s.store.Meta() }

// StartSync begins to put all that has been applied on disk, and does not wait.
func (s *State) StartSync() error { return s.store.StartSync() }

// Durable returns the applied index that a crash now would leave, at the least.
func (s *State) Durable() uint64 { return s.store.Durable() }

// Space returns what the state took on disk a moment ago, and never waits.
func (s *State) Space() store.Space { return s.store.Space() }

// SetCramped says whether the disk is short of space.
func (s *State) SetCramped(cramped bool) { s.store.SetCramped(cramped) }

// Close puts the state on disk, unless it has failed, and ends all cursors and
// dumps. It returns an error only for a failure that happens while it runs.
func (s *State) Close() error { return s.store.Close() }

// readHeld runs read while the rows and the meta stand still.
func (s *State) readHeld(read func(store.View, *messages.StateMeta) error) error {
	return s.store.Read(func(v store.View) error {
		return v.Hold(func(meta *messages.StateMeta) error { return read(v, meta) })
	})
}
