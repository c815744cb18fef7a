package session

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// DefaultPendingBytes caps the waiting writes of a session that is given no cap.
const DefaultPendingBytes = 64 << 20

// Session is the way to a site for any number of goroutines.
type Session struct {
	backend Backend
	// life ends at Close.
	life context.Context
	end  context.CancelFunc
	// running counts the lanes, and the goroutines of locks.
	running sync.WaitGroup

	// mu guards fenced, and orders the end of life with what would outlive it.
	mu     sync.Mutex
	fenced map[fencedKind]*fencedQueue

	// The primary refuses a batch whole: for too few copies, for its level or, unless it stores
	// nothing, for want of space. So writes that differ in those ways travel apart.
	queues          [model.MaxCopies + 1][kindsOfWrite]queue
	lobby           lobby
	waiters         sync.Pool
	pendingBytes    atomic.Int64
	maxPendingBytes int64
	// clock is the highest reading of the site's clock in any reply.
	clock atomic.Uint64
}

// New returns a session that owns backend. Once the writes that wait in it hold
// maxPendingBytes, more are refused.
func New(backend Backend, maxPendingBytes int64) *Session {
	if maxPendingBytes <= 0 {
		maxPendingBytes = DefaultPendingBytes
	}
	s := &Session{backend: backend, maxPendingBytes: maxPendingBytes, fenced: make(map[fencedKind]*fencedQueue)}
	s.life, s.end = context.WithCancel(context.Background())
	s.lobby.init(s)
	s.waiters.New = func() any { return newWaiter() }
	for i := range s.queues {
		for j := range s.queues[i] {
			s.queues[i][j].init(s, i, nil)
		}
	}
	return s
}

// Close ends the calls in progress, and waits for the session's goroutines.
func (s *Session) Close() {
	s.mu.Lock()
	s.end()
	for _, q := range s.fenced {
		s.retire(q)
	}
	s.mu.Unlock()
	for i := range s.queues {
		for j := range s.queues[i] {
			s.queues[i][j].close()
		}
	}
	s.backend.Close()
	s.running.Wait()
}

// spawn runs work in a goroutine that Close waits for, unless it is too late.
func (s *Session) spawn(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.running.Go(work)
	}
}

// Get returns a key's entry, or [model.ErrNotFound].
func (s *Session) Get(ctx context.Context, key *messages.ReadKey, stale bool) (entry *messages.KeyValue, err error) {
	if err := model.ValidateRead(key); err != nil {
		return nil, err
	}
	err = s.Poll(ctx, func(by time.Time) (err error) {
		entry, err = s.backend.Get(ctx, by, key, stale)
		return err
	})
	if err == nil && entry == nil {
		return nil, model.ErrNotFound
	}
	return entry, err
}

// Lookup reads keys and a lease as of one moment.
func (s *Session) Lookup(ctx context.Context, request *messages.LookupRequest) (found *messages.Lookup, err error) {
	if err := model.ValidateLookup(request); err != nil {
		return nil, err
	}
	err = s.Poll(ctx, func(by time.Time) (err error) {
		found, err = s.backend.Lookup(ctx, by, request)
		return err
	})
	return found, err
}

// Scan passes on pages until there are no more, or page returns false.
func (s *Session) Scan(ctx context.Context, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	if err := model.ValidateRange(request.Range); err != nil {
		return err
	}
	return s.Poll(ctx, func(by time.Time) error { return s.backend.Scan(ctx, by, request, page) })
}

// Trees lists the trees that have been written to.
func (s *Session) Trees(ctx context.Context) (trees []*messages.TreeInfo, err error) {
	err = s.Poll(ctx, func(by time.Time) (err error) {
		trees, err = s.backend.Trees(ctx, by)
		return err
	})
	return trees, err
}

// Backup streams a backup that holds every write acknowledged before the call, or
// what an archive asks for.
func (s *Session) Backup(ctx context.Context, w io.Writer, request *messages.BackupRequest) error {
	return s.Poll(ctx, func(by time.Time) error { return s.backend.Backup(ctx, by, w, request) })
}

// Poll is the function [Poll], which also ends when the session is closed.
func (s *Session) Poll(ctx context.Context, attempt func(by time.Time) error) error {
	return Poll(ctx, func(by time.Time) error {
		if s.life.Err() != nil {
			return model.ErrClosedUnavailable
		}
		return attempt(by)
	})
}

func (s *Session) observeClock(reading uint64) {
	for {
		known := s.clock.Load()
		if reading <= known || s.clock.CompareAndSwap(known, reading) {
			return
		}
	}
}
