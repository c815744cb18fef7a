package store

import (
	"math"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

// StartSync begins to put all that has been applied on disk, and does not wait.
func (s *Store) StartSync() error {
	if err := s.Err(); err != nil {
		return err
	}
	wake.Signal(s.syncWanted)
	return nil
}

// Durable returns the applied index that a crash now would leave, at the least.
// It rises after StartSync, and whenever a full memtable is flushed.
func (s *Store) Durable() uint64 { return s.durable.Load() }

// syncOnDemand serves StartSync and keeps Durable current, until the store ends.
func (s *Store) syncOnDemand() {
	for err := error(nil); err == nil; {
		select {
		case <-s.closing:
			return
		case <-s.flushEnded:
			err = s.use(s.afterFlush)
		case <-s.feedFiles.syncDue:
			err = s.use(s.feedFiles.sync)
		case <-s.syncWanted:
			if s.Durable() != s.Meta().Applied.Index {
				err = s.use(s.flush)
			}
		}
	}
}

func (s *Store) afterFlush() error {
	wake.Signal(s.keeper.changed)
	wake.Signal(s.spaceChanged)
	return s.refreshDurable()
}

// flush returns once all that has been applied is on disk.
func (s *Store) flush() error {
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return s.refreshDurable()
	case <-s.failed:
		return s.failure
	}
}

func (s *Store) refreshDurable() error {
	s.durableMu.Lock()
	defer s.durableMu.Unlock()
	meta, err := readMeta(s.db, true)
	if err != nil {
		return err
	}
	if err := s.floor.set(meta.Applied.Index); err != nil {
		return err
	}
	s.durable.Store(meta.Applied.Index)
	return s.feedFiles.keepOnly(meta.FeedGeneration, math.MaxUint64)
}

func (s *Store) suspendFloor(suspended bool) error {
	s.durableMu.Lock()
	s.floor.suspended = suspended
	s.durableMu.Unlock()
	return s.refreshDurable()
}
