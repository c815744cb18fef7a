package kv_test

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// tally uses a tree of some mode to count how often each key has been written.
type tally struct {
	// raise takes a key to n, from one less.
	raise func(ctx context.Context, s store, key string, n int) error
	read  func(kv.Change) int
}

var tallies = map[kv.Mode]tally{
	kv.ModeLWW: {
		func(ctx context.Context, s store, key string, n int) error {
			return errorOf(s.Tree("t").Put(ctx, key, []byte(strconv.Itoa(n))))
		},
		func(c kv.Change) int { return must(strconv.Atoi(string(c.Entry.Value))) },
	},
	kv.ModeCounter: {
		func(ctx context.Context, s store, key string, _ int) error {
			return errorOf(s.Counters("t").Add(ctx, key, 1))
		},
		func(c kv.Change) int { return int(c.Delta.Cells[0].Count) },
	},
	kv.ModeSet: {
		func(ctx context.Context, s store, key string, n int) error {
			return errorOf(s.Sets("t").Add(ctx, key, fmt.Sprintf("%09d", n)))
		},
		func(c kv.Change) int { return must(strconv.Atoi(c.Delta.Member)) },
	},
}

// tallyWatcher fails the test at a gap or a repeat.
type tallyWatcher struct {
	watcher
	tally
	seen map[string]int
}

func (w tallyWatcher) takeUntil(enough func(kv.Change) bool) {
	w.t.Helper()
	for {
		change, err, _ := w.pull()
		if check(w.t, err); change.Kind == kv.ChangePut {
			key, n := change.Entry.Key, w.read(change)
			if before, known := w.seen[key]; known && n != before+1 {
				w.t.Fatalf("key %.4s went from %d to %d", key, before, n)
			}
			w.seen[key] = n
		}
		if enough(change) {
			return
		}
	}
}

func TestAWatchUnderLoadHasNoGapAndNoRepeat(t *testing.T) {
	for mode, tally := range tallies {
		if testing.Short() && mode != kv.ModeCounter {
			continue
		}
		t.Run(string(mode), func(t *testing.T) {
			eachFault(t, func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node)) {
				watchUnderLoad(t, site, fail, tally)
			})
		})
	}
}

// watchUnderLoad loses one primary in the midst of the initial state, and one after it.
func watchUnderLoad(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node), tally tally) {
	// The keys are long, so that the state is far more than a connection buffers.
	const writers, keysEach, keyBytes = 16, 32, 4000
	ctx, first := patient(t), site.Primary()
	handles := []store{site.Client(), besides(site, first)[0].Embedded()}
	var mu sync.Mutex
	written := map[string]int{}
	write := func(writer, round int) error {
		key, n := fmt.Sprintf("%02d%02d%s", round*7%keysEach, writer, strings.Repeat(".", keyBytes)), round/keysEach+1
		if err := tally.raise(ctx, handles[writer%2], key, n); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		written[key] = n
		return nil
	}
	var rounds [writers]int
	writeRounds := func(count int, midway func()) {
		var writing sync.WaitGroup
		defer writing.Wait()
		underWay := make(chan struct{})
		begin := sync.OnceFunc(func() { close(underWay) })
		for writer := range writers {
			writing.Go(func() {
				defer begin()
				for i := range count {
					if err := write(writer, rounds[writer]); err != nil {
						t.Error(err)
						return
					}
					if rounds[writer]++; i == 2 {
						begin()
					}
				}
			})
		}
		<-underWay
		midway()
	}

	writeRounds(keysEach, func() {})
	var watchers []tallyWatcher
	for _, s := range handles {
		w := tallyWatcher{follow(t, s.Tree("t").Watch(ctx, kv.WithInitial())), tally, map[string]int{}}
		w.takeUntil(func(c kv.Change) bool { return c.Kind == kv.ChangePut })
		watchers = append(watchers, w)
	}
	writeRounds(keysEach/2, func() { fail(first) })
	for _, w := range watchers {
		w.takeUntil(func(c kv.Change) bool { return c.Kind == kv.ChangeSynced })
		wantEqual(t, len(w.seen), writers*keysEach)
	}

	first.Heal()
	first.Restart()
	site.WaitHealth(kv.HealthProtected)
	writeRounds(keysEach, func() {
		// The embedded handles must live on, so their node is only cut off.
		second := site.Primary()
		second.CutOff()
		site.Primary()
		second.Heal()
	})
	check(t, tally.raise(ctx, handles[0], "last", 1))
	written["last"] = 1
	for _, w := range watchers {
		w.takeUntil(func(c kv.Change) bool { return c.Entry.Key == "last" })
		wantEqual(t, maps.Equal(w.seen, written), true)
	}
}

// everyHandle returns a client's tree, and each node's.
func everyHandle(site *clustertest.Site, name string) []*kv.Tree {
	trees := []*kv.Tree{site.Client().Tree(name)}
	for _, node := range site.Nodes() {
		trees = append(trees, node.Embedded().Tree(name))
	}
	return trees
}

func TestAPositionIsGoodOnEveryNode(t *testing.T) {
	ctx, site := patient(t), clustertest.NewSite(t)
	tree := site.Primary().Embedded().Tree("t")
	w := follow(t, tree.Watch(ctx))
	w.next(kv.ChangeProgress, "")
	put(t, tree, "a", "1")
	put(t, tree, "b", "2")
	a, b := w.next(kv.ChangePut, "a"), w.next(kv.ChangePut, "b")
	for _, node := range site.Nodes() {
		node.Kill()
		node.Restart()
	}
	for _, tree := range everyHandle(site, "t") {
		wantEqual(t, follow(t, tree.Watch(ctx, kv.ResumeFrom(a.Position))).next(kv.ChangePut, "b"), b)
	}
	elsewhere := clustertest.NewNode(t).Embedded().Tree("t")
	put(t, elsewhere, "a", "1")
	wantError(t, errorOf(collect(elsewhere.Watch(ctx, kv.ResumeFrom(a.Position)))), kv.ErrTrimmed)
}

const bulkWrites = 16

func writeBulk(t *testing.T, tree *kv.Tree) {
	for i := range bulkWrites {
		must(tree.Put(patient(t), strconv.Itoa(i), make([]byte, 512<<10)))
	}
}

func TestASlowWatcherFallsOffTheFeed(t *testing.T) {
	node := clustertest.NewNode(t, clustertest.Configure(func(c *cluster.Config) { c.Storage.FeedBytes = 1 << 20 }))
	for _, s := range []store{node.Embedded(), node.Client()} {
		ctx, tree := patient(t), s.Tree("t")
		var start kv.Position
		changes := 0
		var ended error
		for change, err := range tree.Watch(ctx) {
			switch ended = err; {
			case start.IsZero():
				// The writes all finish though this watcher reads nothing.
				start = change.Position
				writeBulk(t, tree)
			case change.Kind == kv.ChangePut:
				wantEqual(t, change.Entry.Key, strconv.Itoa(changes))
				changes++
			}
		}
		wantError(t, ended, kv.ErrTrimmed)
		wantError(t, errorOf(collect(tree.Watch(ctx, kv.ResumeFrom(start)))), kv.ErrTrimmed)
	}
}

func TestAWatchCarriesOnThroughASnapshot(t *testing.T) {
	registries := map[string]*prometheus.Registry{}
	ctx, site := patient(t), clustertest.NewSite(t, clustertest.Configure(func(c *cluster.Config) {
		registries[c.Name] = prometheus.NewRegistry()
		c.Registerer = registries[c.Name]
	}))
	away := besides(site, site.Primary())[0]
	tree := away.Embedded().Tree("t")
	waiting := follow(t, tree.Watch(ctx))
	position := waiting.next(kv.ChangeProgress, "").Position
	// The 16 MiB that a primary sends without an answer still arrive after a cut, so the node must miss more.
	const bulks = 3
	// The others trim their logs in their own time, so one absence may not be enough.
	for snapshotsInstalled(registries[away.Name()]) == 0 {
		away.CutOff()
		for range bulks {
			writeBulk(t, site.Client().Tree("t"))
		}
		away.Heal()
		for _, w := range []watcher{waiting, follow(t, tree.Watch(ctx, kv.ResumeFrom(position)))} {
			for i := range bulks * bulkWrites {
				position = w.next(kv.ChangePut, strconv.Itoa(i%bulkWrites)).Position
			}
		}
	}
	put(t, tree, "after", "")
	waiting.next(kv.ChangePut, "after")
}

func snapshotsInstalled(registry *prometheus.Registry) (count float64) {
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.Metric {
			for _, label := range metric.Label {
				if family.GetName() == "heliograph_snapshots_total" && label.GetValue() == "installed" {
					count += metric.Counter.GetValue()
				}
			}
		}
	}
	return count
}
