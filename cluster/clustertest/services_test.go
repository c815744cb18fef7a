package clustertest_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// These tests put the examples' own code through the loss of a primary.

// journal is a list that goroutines share.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(item T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, item)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

// background runs work until the test ends, and is waited for before the nodes stop.
func background(t *testing.T, work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(t.Context()) })
	t.Cleanup(running.Wait)
}

func TestLoginsSurviveAndExpire(t *testing.T) {
	forEachFault(t, func(t *testing.T, f fault) {
		const brief = time.Second
		site, ctx := clustertest.NewSite(t), within(t, patience)
		logins := loginStore{site.Client().Tree("logins")}
		logIn := func(user string, lifetime time.Duration) string {
			token, err := logins.logIn(ctx, user, lifetime)
			must(t, err)
			return token
		}
		lasting, revoked := logIn("ada", time.Hour), logIn("bob", time.Hour)
		dueAt := map[string]time.Time{}
		logInBriefly := func() {
			due := time.Now().Add(brief)
			dueAt[logIn("eve", brief)] = due
		}

		logInBriefly()
		old := site.Primary()
		f.strike(old)
		logInBriefly()
		must(t, logins.logOut(ctx, revoked))

		gone := []string{revoked}
		eventually.Holds(t, "the brief logins expire", func() bool {
			for token, due := range dueAt {
				if _, err := logins.user(ctx, token); !errors.Is(err, kv.ErrNotFound) {
					must(t, err)
					continue
				}
				if early := time.Until(due); early > 0 {
					t.Errorf("a login expired %v early", early)
				}
				delete(dueAt, token)
				gone = append(gone, token)
			}
			return len(dueAt) == 0
		})

		f.mend(old)
		for _, node := range site.Nodes() {
			logins := loginStore{node.Embedded().Tree("logins")}
			if user, err := logins.user(ctx, lasting); user != "ada" || err != nil {
				t.Errorf("%s: the lasting login is %q, %v", node.Name(), user, err)
			}
			for _, token := range gone {
				if user, err := logins.user(ctx, token); !errors.Is(err, kv.ErrNotFound) {
					t.Errorf("%s: a login that is over is %q, %v", node.Name(), user, err)
				}
			}
		}
	})
}

func TestTheFlagCacheMissesNoChange(t *testing.T) {
	forEachFault(t, func(t *testing.T, f fault) {
		site := clustertest.NewSite(t)
		old, tree := site.Primary(), site.Client().Tree("flags")
		put(t, tree, "flag0", "on")

		watched := map[string]*kv.Tree{"a client": site.Client().Tree("flags")}
		for _, node := range site.Nodes() {
			watched[node.Name()] = node.Embedded().Tree("flags")
		}
		caches := map[string]*journal[map[string]string]{}
		for name, tree := range watched {
			cache := new(journal[map[string]string])
			caches[name] = cache
			background(t, func(ctx context.Context) { _ = cacheFlags(ctx, tree, cache.add) }) // An early end shows as a gap.
			eventually.Holds(t, name+" has the flags", func() bool { return len(cache.all()) > 0 })
		}

		// Each write moves the one flag, so half a batch would show as none or two.
		var written atomic.Int64
		var enough atomic.Bool
		result, ctx := make(chan error, 1), within(t, patience)
		go func() {
			var err error
			for err == nil && !enough.Load() {
				var batch kv.Batch
				batch.Delete(fmt.Sprint("flag", written.Load()))
				batch.Put(fmt.Sprint("flag", written.Load()+1), []byte("on"))
				_, err = tree.Apply(ctx, &batch)
				written.Add(1)
			}
			result <- err
		}()
		writeMore := func() {
			goal := written.Load() + 50
			eventually.Holds(t, "writes flow", func() bool { return written.Load() >= goal || len(result) > 0 })
		}
		writeMore()
		f.strike(old)
		writeMore()
		select {
		case <-old.Embedded().Done():
			delete(caches, old.Name()) // A cache dies with the node that it embeds.
		default:
		}
		f.mend(old)
		writeMore()
		enough.Store(true)
		must(t, <-result)

		for name, cache := range caches {
			eventually.Holds(t, name+" has every write", func() bool { return len(cache.all()) > int(written.Load()) })
			for i, flags := range cache.all() {
				if want := map[string]string{fmt.Sprint("flag", i): "on"}; !maps.Equal(flags, want) {
					t.Fatalf("%s: after write %d the cache is %v", name, i, flags)
				}
			}
		}
	})
}

func TestTheJobRunsOnOneInstanceAtATime(t *testing.T) {
	forEachFault(t, func(t *testing.T, f fault) {
		site := clustertest.NewSite(t)
		var running atomic.Pointer[clustertest.Node]
		startInstance := func(node *clustertest.Node) {
			locks := node.Embedded().Tree("locks")
			background(t, func(ctx context.Context) {
				err := runAlone(ctx, locks, func(ctx context.Context) {
					if other := running.Swap(node); other != nil {
						t.Errorf("%s began the job while %s ran it", node.Name(), other.Name())
					}
					<-ctx.Done()
					running.CompareAndSwap(node, nil)
				})
				if ctx.Err() == nil && !errors.Is(err, kv.ErrClosed) {
					t.Errorf("%s gave up: %v", node.Name(), err)
				}
			})
		}
		movesFrom := func(node *clustertest.Node) (next *clustertest.Node) {
			eventually.Holds(t, "another instance runs the job", func() bool {
				next = running.Load()
				return next != nil && next != node
			})
			return next
		}

		old := site.Primary()
		startInstance(old)
		movesFrom(nil)
		for _, node := range site.Nodes() {
			if node != old {
				startInstance(node)
			}
		}
		f.strike(old)
		second := movesFrom(old)

		// The first instance's return, and a second fault, change none of that.
		f.mend(old)
		site.WaitHealth(kv.HealthProtected)
		f.strike(second)
		movesFrom(second)
	})
}
