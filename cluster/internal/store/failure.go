package store

import (
	"errors"
	"fmt"
	"os"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// ErrClosed is returned by a Store, a Snapshot or a Dump that has been closed.
var ErrClosed = errors.New("the store is closed")

// fail stops the store for good, unless err is nil or ErrClosed. It returns the
// error to give the caller.
func (s *Store) fail(err error) error {
	if err == nil || errors.Is(err, ErrClosed) {
		return err
	}
	// No one else removes files here, so a missing one is damage too.
	if !errors.Is(err, datadir.ErrCorrupt) && (pebble.IsCorruptionError(err) || errors.Is(err, os.ErrNotExist)) {
		err = fmt.Errorf("%w: %w", datadir.ErrCorrupt, err)
	}
	s.failureMu.Lock()
	defer s.failureMu.Unlock()
	if s.failure == nil {
		s.failure = fmt.Errorf("the state in %q: %w", s.dir, err)
		// Before any caller can see the error, so that the owner knows the cause first.
		if s.report != nil {
			s.report(s.failure)
		}
		close(s.failed)
	}
	return s.failure
}

// reportTo sets who hears of a failure, or returns the one that came too early.
func (s *Store) reportTo(report func(error)) error {
	s.failureMu.Lock()
	defer s.failureMu.Unlock()
	s.report = report
	return s.failure
}

// Err returns why the store takes no more calls, if that is so.
func (s *Store) Err() error {
	switch {
	case isClosed(s.closing):
		return ErrClosed
	case isClosed(s.failed):
		return s.failure
	}
	return nil
}

// use runs work while Pebble is certain to stay open. An error from it fails the store.
func (s *Store) use(work func() error) error {
	// Checked first as well, because an abandoned Close keeps the lock.
	if err := s.Err(); err != nil {
		return err
	}
	s.dbMu.RLock()
	defer s.dbMu.RUnlock()
	if err := s.Err(); err != nil {
		return err
	}
	return s.fail(work())
}

// useOrGiveUp is use for work that may wait on Pebble's background jobs, which
// never finish once the disk has failed. After an error, work may still be running.
func (s *Store) useOrGiveUp(work func() error) error {
	result := make(chan error, 1)
	go func() {
		defer s.failOnPanic()
		result <- s.use(work)
	}()
	select {
	case err := <-result:
		return err
	case <-s.failed:
		return s.Err()
	}
}

// writeOrGiveUp is useOrGiveUp for the one caller that writes. All its work runs on the
// same goroutine, whose stack then need not grow anew for each batch.
func (s *Store) writeOrGiveUp(work func() error) error {
	if err := s.Err(); err != nil {
		return err
	}
	select {
	case s.jobs <- work:
	case <-s.writerDone:
		return s.Err()
	}
	select {
	case err := <-s.results:
		return err
	case <-s.failed:
		return s.Err()
	}
}

func (s *Store) doJobs() {
	for {
		select {
		case work := <-s.jobs:
			s.results <- s.use(work)
		case <-s.closing:
			return
		}
	}
}

// detach runs work on a goroutine of its own, where a panic fails the store. The
// channel is closed when work ends.
func (s *Store) detach(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.failOnPanic()
		work()
	}()
	return done
}

// failOnPanic must be deferred.
func (s *Store) failOnPanic() {
	if cause := recover(); cause != nil {
		_ = s.fail(fmt.Errorf("panic: %v", cause))
	}
}

// Malformed turns an error from decoding a stored row into corruption. It returns
// nil for nil.
func Malformed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: a row cannot be decoded: %w", datadir.ErrCorrupt, err)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
