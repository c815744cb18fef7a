package engine

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/raftlog"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/watch"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	defaultReserveBytes = 512 << 20
	// spaceCheckEvery is short enough that no load can use up the reserve unseen.
	spaceCheckEvery = 10 * time.Millisecond
)

// storage is a member's log and state, as actors.Log, actors.State and link.Source.
type storage struct {
	*state.State
	log    *raftlog.Log
	engine *Engine
	// watches is set once the node runs on it.
	watches *watch.Hub
	orders  checkOrders

	// The log writer's own.
	low                     bool
	checkedAt               time.Time
	freeBytes, reserveBytes atomic.Uint64

	mu        sync.Mutex
	stages    map[uint64]*state.Staged
	lastStage uint64
}

// openStorage opens what a member must already have.
func (e *Engine) openStorage(failed func(error)) (*storage, error) {
	if err := e.dir.CheckFilled(); err != nil {
		return nil, err
	}
	return e.makeStorage(failed)
}

func (e *Engine) makeStorage(failed func(error)) (*storage, error) {
	log, err := raftlog.Open(e.FS, e.dir.LogPath(), e.Rules.LogBytes)
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	opened, err := state.Open(state.Options{FS: e.FS, Dir: e.dir.StatePath(), CacheBytes: e.CacheBytes, PinBytes: e.PinBytes, Logger: e.Logger, Failed: failed})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the state: %w", err), log.Close())
	}
	s := &storage{State: opened, log: log, engine: e, stages: map[uint64]*state.Staged{}, orders: checkOrders{changed: make(chan struct{}, 1)}}
	s.orders.publish(opened.Meta().Check)
	return s, nil
}

func (s *storage) close() error {
	for _, staged := range s.stages {
		staged.Discard()
	}
	return errors.Join(s.Close(), s.log.Close())
}

func (s *storage) Append(restartAfter *messages.EntryID, entries []*messages.Entry, hard *messages.HardState) error {
	start := time.Now()
	err := s.log.Append(restartAfter, entries, hard)
	s.engine.Metrics.Synced(time.Since(start))
	return err
}

func (s *storage) Recovered() (hard *messages.HardState, base *messages.EntryID, termStarts []*messages.EntryID, last uint64) {
	return s.log.Recovered()
}

func (s *storage) Read(lo, hi, maxBytes uint64) ([]*messages.Entry, error) {
	return s.log.Read(lo, hi, maxBytes)
}

func (s *storage) Trim(through uint64) error { return s.log.Trim(through) }

func (s *storage) Usage() (bytes int64, excess uint64) { return s.log.Usage() }

func (s *storage) DiskLow() bool {
	if time.Since(s.checkedAt) < spaceCheckEvery {
		return s.low
	}
	s.checkedAt = time.Now()
	// A file system that cannot say is not taken for full.
	if usage, err := s.engine.FS.GetDiskUsage(s.engine.dir.LogPath()); err == nil {
		reserve := uint64(s.engine.ReserveBytes)
		if reserve == 0 {
			reserve = min(defaultReserveBytes, usage.TotalBytes/4)
		}
		reserve = max(reserve, s.Space().Needed)
		s.low = usage.AvailBytes < reserve
		s.SetCramped(s.low)
		s.freeBytes.Store(usage.AvailBytes)
		s.reserveBytes.Store(reserve)
	}
	return s.low
}

func (s *storage) Apply(entries []*messages.Entry, membership *messages.Membership) ([]*messages.ProposalResult, error) {
	results, err := s.State.Apply(entries, membership)
	if err != nil {
		return nil, err
	}
	s.orders.publish(s.Meta().Check)
	if s.watches.Notify(s.Changed()); s.Changed().Dictionaries {
		err = s.engine.Dictionaries.load(s.State)
	}
	return results, err
}

func (s *storage) DictionaryFor(tree string) (*codec.Dictionary, bool) {
	return s.engine.Dictionaries.DictionaryFor(tree)
}

// keepStage holds a staged snapshot until the applier asks for it by number.
func (s *storage) keepStage(staged *state.Staged) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastStage++
	s.stages[s.lastStage] = staged
	return s.lastStage
}

func (s *storage) takeStage(stage uint64) *state.Staged {
	s.mu.Lock()
	defer s.mu.Unlock()
	staged := s.stages[stage]
	delete(s.stages, stage)
	return staged
}

func (s *storage) InstallStage(stage uint64, meta *messages.StateMeta) error {
	if err := s.Install(s.takeStage(stage), meta); err != nil {
		return err
	}
	s.engine.Metrics.Snapshot("installed")
	s.orders.publish(s.Meta().Check)
	s.watches.NotifyAll()
	return s.engine.Dictionaries.load(s.State)
}

func (s *storage) DiscardStage(stage uint64) { s.takeStage(stage).Discard() }
