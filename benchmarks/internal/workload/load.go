package workload

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// ManyCallers is how many make a full load.
const ManyCallers = 256

// Client is a way into a store, on one set of keys.
type Client interface {
	// Put returns nil once the write is acknowledged.
	Put(ctx context.Context, key string, value []byte) error
	// Get is a linearizable read. An absent key is nil, and no error.
	Get(ctx context.Context, key string) ([]byte, error)
}

// Work says what a Load does.
type Work struct {
	Values Values
	// Stored says that the store has writes 1 to Stored already. Reads pick
	// among those, and new writes are numbered after them.
	Stored uint64
	// ReadShare is the part of the calls that are reads, from 0 to 1.
	ReadShare float64
	// Overwrites sends the writes to the stored keys, and none to a new one. The nth
	// key is chosen 1/n as often as the first. It cannot be combined with reads.
	Overwrites bool
	// PerSecond, unless 0, spaces the calls evenly. Those that are late follow at once.
	PerSecond int
}

// keyNumber returns the number of the key that a write goes to.
func (w Work) keyNumber(write uint64) uint64 {
	if !w.Overwrites || write <= w.Stored {
		return write
	}
	uniform := float64(rand.NewPCG(write, write).Uint64()>>11) / (1 << 53)
	return min(w.Stored, uint64(math.Pow(float64(w.Stored+1), uniform)))
}

// Load calls one store, and remembers each call.
type Load struct {
	client     Client
	work       Work
	began      time.Time
	lastNumber atomic.Uint64
	// ended counts each caller's calls, whatever their outcome.
	ended []atomic.Uint64

	mu           sync.Mutex
	answered     history
	failed       int
	firstFailure error
	wrongRead    error
}

// New returns a Load that is not yet running.
func New(client Client, work Work) *Load {
	l := &Load{client: client, work: work, began: time.Now()}
	l.lastNumber.Store(work.Stored)
	return l
}

// Start starts callers. Stop lets each finish its call, and may be called again.
func (l *Load) Start(ctx context.Context, callers int) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	l.ended = make([]atomic.Uint64, callers)
	awaitTurn := pacer(l.work.PerSecond)
	for i := range callers {
		running.Go(func() {
			for !stopped.Load() && ctx.Err() == nil {
				if awaitTurn(); rand.Float64() < l.work.ReadShare {
					l.read(ctx)
				} else {
					l.write(ctx, l.lastNumber.Add(1))
				}
				l.ended[i].Add(1)
			}
		})
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func pacer(perSecond int) (awaitTurn func()) {
	var turns atomic.Int64
	began := time.Now()
	return func() {
		if perSecond > 0 {
			time.Sleep(time.Until(began.Add(time.Duration(turns.Add(1)) * time.Second / time.Duration(perSecond))))
		}
	}
}

// Fill makes so many writes, and returns when all are acknowledged or one has failed.
func (l *Load) Fill(ctx context.Context, count int) error {
	first := l.lastNumber.Add(uint64(count)) - uint64(count) + 1
	return Each(ctx, count, ManyCallers, func(ctx context.Context, i int) error {
		l.write(ctx, first+uint64(i))
		_, err := l.Failures()
		return err
	})
}

func (l *Load) write(ctx context.Context, number uint64) {
	key, value := Key(l.work.keyNumber(number)), l.work.Values(number)
	sent := time.Since(l.began)
	l.record(number, sent, l.client.Put(ctx, key, value))
}

func (l *Load) read(ctx context.Context) {
	sent := time.Since(l.began)
	l.record(0, sent, l.check(ctx, 1+rand.Uint64N(l.work.Stored)))
}

func (l *Load) record(number uint64, sent time.Duration, err error) {
	l.mu.Lock()
	if err == nil {
		l.answered.add(call{number, sent, time.Since(l.began)})
		l.mu.Unlock()
		return
	}
	if l.failed++; l.failed == 1 {
		l.firstFailure = err
	}
	if errors.Is(err, errLost) {
		l.wrongRead = err
	}
	l.mu.Unlock()
	time.Sleep(5 * time.Millisecond) // A refused caller must not spin on the store's cores.
}

// history returns the calls answered so far. Later ones do not touch it.
func (l *Load) history() history {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answered
}

// Answered counts the calls that have succeeded.
func (l *Load) Answered() int { return l.history().length }

// LastAnswer is when a call last succeeded. One must have.
func (l *Load) LastAnswer() time.Time {
	calls := l.history()
	return l.began.Add(calls.at(calls.length - 1).answered)
}

// Failures counts the calls that returned an error, and gives the first one's.
func (l *Load) Failures() (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed, l.firstFailure
}

// AwaitFreshCall returns once every call in flight has ended, and one that was
// sent after that has succeeded.
func (l *Load) AwaitFreshCall(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	marks := make([]uint64, len(l.ended))
	for i := range marks {
		marks[i] = l.ended[i].Load()
	}
	for i, mark := range marks {
		if err := await(ctx, func() bool { return l.ended[i].Load() > mark }); err != nil {
			return err
		}
	}
	answered := l.Answered()
	if err := await(ctx, func() bool { return l.Answered() > answered }); err != nil {
		_, first := l.Failures()
		return errors.Join(err, first)
	}
	return nil
}

func await(ctx context.Context, done func() bool) error {
	for !done() {
		if err := Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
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
