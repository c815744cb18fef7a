//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The link ships all of these.
const (
	historyTree   = "history"
	ledgerTree    = "ledger"
	counterTree   = "counters"
	contestedTree = "contested"
	setTree       = "sets"
	registerTree  = "registers"
)

// load is one site's clients for one round.
type load struct {
	*site
	history  *history
	moments  []moment
	workers  []*worker
	stopping atomic.Bool
	working  sync.WaitGroup
}

// worker is one client's loop.
type worker struct {
	name      string
	succeeded atomic.Int64
}

// step makes one operation.
type step func(*rand.Rand) error

func (s *site) startLoad(round int, random *rand.Rand) *load {
	l := &load{site: s, history: newHistory(s, round)}
	if s.ctx.Err() != nil {
		return l
	}
	start := func(name string, step step) {
		w, random := &worker{name: name}, rand.New(rand.NewPCG(random.Uint64(), 0))
		l.workers = append(l.workers, w)
		l.working.Go(func() {
			for !l.stopping.Load() && s.ctx.Err() == nil {
				if s.judge(name, step(random)) {
					w.succeeded.Add(1)
				}
				s.sleep(between(random, 0, 2**pauseFlag+1))
			}
		})
	}
	// Clients are never cut off, and some hold on to one node: those would see a deposed primary's stale answers.
	start("keys by the Go client", l.history.client(goKeys{s.client.Tree(historyTree)}))
	for _, n := range s.dataNodes() {
		start("keys by the Go client on "+n.name, l.history.client(goKeys{n.client.Tree(historyTree)}))
		start("keys by HTTP on "+n.name, l.history.client(httpKeys{n}))
		start("the lock on "+n.name, s.workUnderLock(n.client))
	}
	start("the ledger", s.extendLedger)
	start("waits for the link", s.auditLink)
	start("adds by the Go client", s.addOnce)
	start("adds by HTTP", s.addOverHTTP)
	start("contested writes", s.contest)
	if s.hasRisen {
		start("moments to restore", l.noteMoment)
		start("transactions", s.trade)
		start("leases", s.outliveLease)
	}
	return l
}

// judge counts an outcome, and reports whether the site answered. Only some errors may come of a fault.
func (s *site) judge(what string, err error) (answered bool) {
	outcome := "refused"
	switch {
	case err == nil, errors.Is(err, kv.ErrNotFound), errors.Is(err, kv.ErrConditionFailed):
		outcome, answered = "answered", true
	case errors.Is(err, kv.ErrUnknownOutcome):
		outcome = "of unknown outcome"
	case errors.Is(err, kv.ErrNoSpace):
		outcome = "refused for lack of space"
	case !errors.Is(err, kv.ErrUnavailable) && !errors.Is(err, kv.ErrOverloaded):
		s.failf("%s, %s: %v", s.name, what, err)
	}
	s.tally.add(operations, outcome, 1)
	return answered
}

// insist repeats a write that has an idempotency key, until the site answers it.
func (s *site) insist(what string, random *rand.Rand, write func(context.Context) error) (err error) {
	for began := time.Now(); s.ctx.Err() == nil; s.sleep(retryPause) {
		ctx, cancel := s.impatiently(random)
		err = write(ctx)
		cancel()
		if err == nil || errors.Is(err, kv.ErrConditionFailed) {
			return err
		}
		s.judge(what, err)
		if time.Since(began) > 3*patience {
			s.failf("%s never answered %s: %v", s.name, what, err)
		}
	}
	return kv.ErrUnknownOutcome
}

// impatiently gives some calls time to ride out a failover, and has others give up in the middle.
func (r *run) impatiently(random *rand.Rand) (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.ctx, pick(random, 300*time.Millisecond, time.Second, 4*time.Second))
}

// awaitProgress waits until every client has had another answer.
func (l *load) awaitProgress() {
	var before []int64
	for _, w := range l.workers {
		before = append(before, w.succeeded.Load())
	}
	l.await("every client of "+l.name+" makes progress", func(context.Context) error {
		for i, w := range l.workers {
			if w.succeeded.Load() == before[i] {
				return fmt.Errorf("there is none for %s", w.name)
			}
		}
		return nil
	})
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.working.Wait()
}

// contest writes the same few keys as the other site does, in each mode. The two must end up agreeing.
func (s *site) contest(random *rand.Rand) (err error) {
	ctx, cancel := s.impatiently(random)
	defer cancel()
	key, member := fmt.Sprint("k", random.IntN(8)), fmt.Sprint("m", random.IntN(4))
	value := fmt.Append(nil, s.name, random.Uint32())
	tree, sets, registers := s.client.Tree(contestedTree), s.client.Sets(setTree), s.client.Registers(registerTree)
	counters := s.client.Counters(counterTree)
	kinds := 14
	if s.hasRisen && s.other.hasRisen {
		kinds++ // A touch needs both.
	}
	switch random.IntN(kinds) {
	case 0:
		_, err = tree.Put(ctx, key, value)
	case 1:
		_, err = tree.Put(ctx, key, value, kv.TTL(between(random, time.Millisecond, 300*time.Millisecond)))
	case 2:
		_, err = tree.Delete(ctx, key)
	case 3, 4:
		_, err = sets.Add(ctx, key, member)
	case 5:
		_, err = sets.Remove(ctx, key, member)
	case 6:
		_, err = sets.Delete(ctx, key)
	case 7, 8:
		_, err = registers.Put(ctx, key, value)
	case 9:
		_, err = registers.Delete(ctx, key)
	case 10, 11:
		_, err = counters.Add(ctx, key, random.Int64N(200)-100)
	case 12:
		_, err = counters.Delete(ctx, key)
	case 14:
		_, err = tree.Touch(ctx, key, pick(random, 100*time.Millisecond, 24*time.Hour))
	case 13:
		var batch kv.Batch
		batch.Put(key, value)
		batch.Delete(fmt.Sprint("k", random.IntN(8)))
		_, err = tree.Apply(ctx, &batch)
	}
	return err
}

func (r *run) allDataNodes() []*node {
	return slices.Concat(r.sites[0].dataNodes(), r.sites[1].dataNodes())
}
