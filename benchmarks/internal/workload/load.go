package workload

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Client is a store's own client library, on one set of keys.
type Client interface {
	// Put returns nil once the write is acknowledged.
	Put(ctx context.Context, key string, value []byte) error
	// Scan visits every key.
	Scan(ctx context.Context, visit func(key string, value []byte)) error
}

// Load writes to one store, and remembers each write.
type Load struct {
	client Client
	values Values
	began  time.Time

	mu           sync.Mutex
	sent         uint64
	inFlight     map[uint64]struct{}
	acknowledged []write // in order of acknowledgement
	failed       int
	firstFailure error
}

// write has its times as offsets from Load.began, to keep millions of them small.
type write struct {
	number      uint64
	sent, acked time.Duration
}

// New returns a Load that is not yet writing.
func New(client Client, values Values) *Load {
	return &Load{client: client, values: values, began: time.Now(), inFlight: map[uint64]struct{}{}}
}

// Start starts writers. Stop lets each finish its write, and may be called again.
func (l *Load) Start(ctx context.Context, writers int) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for !stopped.Load() && ctx.Err() == nil {
				l.writeOne(ctx)
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func (l *Load) writeOne(ctx context.Context) {
	l.mu.Lock()
	l.sent++
	number := l.sent
	l.inFlight[number] = struct{}{}
	l.mu.Unlock()

	key, value := key(number), l.values(number)
	sent := time.Since(l.began)
	err := l.client.Put(ctx, key, value)

	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.inFlight, number)
	if err == nil {
		l.acknowledged = append(l.acknowledged, write{number, sent, time.Since(l.began)})
	} else if l.failed++; l.failed == 1 {
		l.firstFailure = err
	}
}

// history returns the writes acknowledged so far. Later ones do not touch the slice.
func (l *Load) history() []write {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acknowledged
}

// Acknowledged counts the writes that have succeeded.
func (l *Load) Acknowledged() int { return len(l.history()) }

// Failures counts the writes that returned an error, and gives the first one's.
func (l *Load) Failures() (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed, l.firstFailure
}

// AwaitWrite returns once every write in flight has ended, and one that was
// sent after this call is acknowledged.
func (l *Load) AwaitWrite(ctx context.Context) error {
	l.mu.Lock()
	last := l.sent
	l.mu.Unlock()
	for !l.hasPassed(last) {
		if err := Sleep(ctx, 5*time.Millisecond); err != nil {
			return fmt.Errorf("wait for a write to be acknowledged: %w", err)
		}
	}
	return nil
}

func (l *Load) hasPassed(number uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pending := range l.inFlight {
		if pending <= number {
			return false
		}
	}
	return len(l.acknowledged) > 0 && l.acknowledged[len(l.acknowledged)-1].number > number
}

// Verify reads the store, and fails unless it holds every acknowledged write.
func (l *Load) Verify(ctx context.Context) error {
	history := l.history()
	missing := make(map[string]uint64, len(history))
	for _, w := range history {
		missing[key(w.number)] = w.number
	}
	err := l.client.Scan(ctx, func(key string, value []byte) {
		if number, found := missing[key]; found && bytes.Equal(value, l.values(number)) {
			delete(missing, key)
		}
	})
	if err != nil {
		return fmt.Errorf("read the writes back: %w", err)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d acknowledged writes are lost or changed", len(missing), len(history))
	}
	return nil
}

// Sleep waits for the duration, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
