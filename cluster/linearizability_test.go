package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// access is a put of a value, or a get that returned it.
type access struct {
	put   bool
	value string
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.put || a.value == state, a.value
	},
}

func TestHistoryIsLinearizableThroughFaults(t *testing.T) {
	s, _, _, _ := newTrio(t, inMemory)
	var (
		mu       sync.Mutex
		history  []porcupine.Operation
		clock    atomic.Int64
		finished atomic.Int64
		running  sync.WaitGroup
	)
	ctx, stop := context.WithCancel(s.ctx())
	// One client for each data node, so that reads and writes go through both.
	for i, tree := range []*kv.Tree{s.dial(s.balance(s.member("a"))).Tree("t"), s.dial(s.balance(s.member("b"))).Tree("t"), s.dial().Tree("t")} {
		for j := range 2 {
			random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
			running.Go(func() {
				for n := 0; ctx.Err() == nil; n++ {
					op := porcupine.Operation{Call: clock.Add(1)}
					var err error
					if a := (access{true, fmt.Sprint(i, j, n)}); random.IntN(2) == 0 {
						_, err = tree.Put(ctx, "k", []byte(a.value))
						op.Input = a
					} else {
						var entry kv.Entry
						entry, err = tree.Get(ctx, "k")
						op.Input = access{value: string(entry.Value)}
					}
					if op.Return = clock.Add(1); errors.Is(err, kv.ErrUnknownOutcome) {
						op.Return = math.MaxInt64
					} else if err != nil && !errors.Is(err, kv.ErrNotFound) {
						continue
					}
					mu.Lock()
					history = append(history, op)
					mu.Unlock()
					finished.Add(1)
					time.Sleep(time.Millisecond) // Keeps the history short enough to check.
				}
			})
		}
	}
	awaitMore := func() {
		target := finished.Load() + 100
		s.await("more operations", func() bool { return finished.Load() >= target })
	}
	for round := range 6 {
		p, m := s.pair()
		awaitMore()
		switch round % 3 {
		case 0:
			p.kill()
			awaitMore()
			p.start()
		case 1:
			s.isolate(p)
			awaitMore()
		case 2:
			s.cut(p, m)
			awaitMore()
		}
		s.heal()
	}
	stop()
	running.Wait()
	if result := porcupine.CheckOperationsTimeout(register, history, patience); result != porcupine.Ok {
		t.Fatalf("a history of %d operations is %s", len(history), result)
	}
}
