package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// load is writers that must see no error. Each key is written once, on the
// condition that it is absent, so a retry that took effect twice would fail.
type load struct {
	site    *site
	stopped atomic.Bool
	running sync.WaitGroup
	abandon context.CancelFunc

	mu    sync.Mutex
	acked map[string]kv.Result
}

func (s *site) startLoad(writers, valueBytes int, tree *kv.Tree) *load {
	ctx, abandon := context.WithCancel(context.Background())
	l := &load{site: s, acked: map[string]kv.Result{}, abandon: abandon}
	value, run := bytes.Repeat([]byte("v"), valueBytes), s.random.Uint32()
	for writer := range writers {
		l.running.Go(func() {
			for i := 0; !l.stopped.Load(); i++ {
				key := fmt.Sprintf("load-%x-%d-%d", run, writer, i)
				bounded, cancel := context.WithTimeout(ctx, patience)
				result, err := tree.Put(bounded, key, value, kv.IfAbsent())
				if cancel(); err != nil {
					if ctx.Err() == nil {
						s.t.Errorf("a write failed: %v", err)
					}
					return
				}
				l.mu.Lock()
				l.acked[key] = result
				l.mu.Unlock()
			}
		})
	}
	s.t.Cleanup(func() { abandon(); l.running.Wait() })
	l.awaitMore(1)
	return l
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked)
}

func (l *load) awaitMore(writes int) {
	l.site.t.Helper()
	target := l.count() + writes
	l.site.await("more acknowledged writes", func() bool { return l.count() >= target || l.site.t.Failed() })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}

// finish stops the writers, and checks that every running data node has the same
// copy, with each write at the version that its writer was told.
func (l *load) finish() {
	l.site.t.Helper()
	l.stop()
	contents := l.site.agreedContents()
	for key, result := range l.acked {
		if contents[key].Version != result.Version {
			l.site.t.Fatalf("%s was acknowledged at %v, and is at %v", key, result.Version, contents[key].Version)
		}
	}
}

func (s *site) agreedContents() map[string]kv.Entry {
	s.t.Helper()
	primary := s.awaitPrimary()
	want := primary.contents()
	for _, m := range s.members {
		if m == primary || m.node() == nil || m.name[0] == 'w' {
			continue
		}
		if got := m.contents(); !maps.EqualFunc(got, want, sameEntry) {
			s.t.Fatalf("%s has %d keys, which differ from the %d of %s", m.name, len(got), len(want), primary.name)
		}
	}
	return want
}

func sameEntry(a, b kv.Entry) bool { return a.Version == b.Version && bytes.Equal(a.Value, b.Value) }
