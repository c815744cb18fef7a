// Package writeload keeps writers busy on a tree, and afterwards checks that
// every acknowledged write is there. The drill command and the tests use it.
//
// Each write has a key of its own, so a lost one is never hidden by a later one.
package writeload

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Outcome counts the writes that have ended.
type Outcome struct {
	Acknowledged, Failed int
	FirstFailure         error
}

// Load is a set of writers, each of which waits for one write before it sends the next.
type Load struct {
	tree    *kv.Tree
	sent    atomic.Int64
	stopped atomic.Bool
	writers sync.WaitGroup

	mu           sync.Mutex
	outcome      Outcome
	acknowledged big.Int // bit n is set once write n is
	lastAck      time.Time
	longestGap   time.Duration
}

// Start starts the writers. The tree must be theirs alone.
func Start(ctx context.Context, tree *kv.Tree, writers int) *Load {
	l := &Load{tree: tree, lastAck: time.Now()}
	for range writers {
		l.writers.Go(func() {
			for !l.stopped.Load() && ctx.Err() == nil {
				number := int(l.sent.Add(1))
				_, err := tree.Put(ctx, strconv.Itoa(number), []byte(value(number)))
				l.record(number, err)
			}
		})
	}
	return l
}

func value(number int) string { return fmt.Sprintf("%0100d", number) }

func (l *Load) record(number int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		if l.outcome.Failed++; l.outcome.Failed == 1 {
			l.outcome.FirstFailure = err
		}
		return
	}
	l.outcome.Acknowledged++
	l.acknowledged.SetBit(&l.acknowledged, number, 1)
	now := time.Now()
	l.longestGap, l.lastAck = max(l.longestGap, now.Sub(l.lastAck)), now
}

// Await returns once the nth write that is sent after this call, or a later
// one, is acknowledged.
func (l *Load) Await(ctx context.Context, n int) error {
	target := int(l.sent.Load()) + n
	for {
		l.mu.Lock()
		highest := l.acknowledged.BitLen() - 1
		l.mu.Unlock()
		if highest >= target {
			return nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// TakeLongestGap returns the longest time between two acknowledgements, of any
// writers, that has ended since the last call.
func (l *Load) TakeLongestGap() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	gap := l.longestGap
	l.longestGap = 0
	return gap
}

// Stop lets each writer finish its write. It may be called again.
func (l *Load) Stop() Outcome {
	l.stopped.Store(true)
	l.writers.Wait()
	return l.outcome
}

// Lost stops the load, reads the tree, and counts the acknowledged writes that
// are missing or changed.
func (l *Load) Lost(ctx context.Context) (int, error) {
	lost := l.Stop().Acknowledged
	for entry, err := range l.tree.Scan(ctx) {
		if err != nil {
			return 0, err
		}
		number, err := strconv.Atoi(entry.Key)
		if err == nil && number > 0 && l.acknowledged.Bit(number) == 1 && string(entry.Value) == value(number) {
			lost--
		}
	}
	return lost, nil
}
