//go:build unix

package compat

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// loadPause is a writer's rest between rounds, which leaves the cores to the nodes.
const loadPause = 10 * time.Millisecond

// load has two writers at each of some sites. In each round a writer writes in
// every mode, and the client's retries must carry each write through any kill.
type load struct {
	t       *testing.T
	writers []*writer
	stopped atomic.Bool
	running sync.WaitGroup
}

type writer struct {
	name   string
	client *kv.Client
	// rounds counts those that were acknowledged in full.
	rounds atomic.Int64
}

func startLoad(t *testing.T, sites ...site) *load {
	l := &load{t: t}
	for _, s := range sites {
		client := s.dial()
		l.writers = append(l.writers, &writer{name: s.Name + "-a", client: client}, &writer{name: s.Name + "-b", client: client})
	}
	t.Cleanup(l.stop)
	for _, w := range l.writers {
		l.running.Go(func() {
			for ; !l.stopped.Load(); time.Sleep(loadPause) {
				if err := w.playRound(t.Context()); err != nil {
					if t.Context().Err() == nil {
						t.Errorf("round %d of %s: %v", w.rounds.Load(), w.name, err)
					}
					return
				}
			}
		})
	}
	l.awaitProgress()
	return l
}

// key is the round's own, so a lost write is never hidden by a later one.
func (w *writer) key(round int64) string { return fmt.Sprint(w.name, "/", round) }

func (w *writer) playRound(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key := w.key(w.rounds.Load())
	// The condition fails if a retry is applied a second time.
	if _, err := w.client.Tree(plainTree).Put(ctx, key, []byte(key), kv.IfAbsent()); err != nil {
		return err
	}
	if _, err := w.client.Counters(counterTree).Add(ctx, "rounds", 1); err != nil {
		return err
	}
	if _, err := w.client.Sets(setTree).Add(ctx, "rounds", key); err != nil {
		return err
	}
	if _, err := w.client.Registers(registerTree).Put(ctx, key, []byte(key)); err != nil {
		return err
	}
	w.rounds.Add(1)
	return nil
}

// awaitProgress returns once every writer has played some more rounds.
func (l *load) awaitProgress() {
	l.t.Helper()
	for _, w := range l.writers {
		target := w.rounds.Load() + 3
		eventually.Holds(l.t, w.name+" writes", func() bool { return w.rounds.Load() >= target || l.t.Failed() })
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}

// wantIn requires the contents of a site to have every write of a stopped load, once.
func (l *load) wantIn(all map[place]held) {
	l.t.Helper()
	want := func(p place, value string) {
		l.t.Helper()
		if got, found := all[p]; !found || got.Value != value {
			l.t.Fatalf("%v is %q (found: %t), want %q", p, got.Value, found, value)
		}
	}
	var total int64
	for _, w := range l.writers {
		for round := range w.rounds.Load() {
			key := w.key(round)
			want(place{tree: plainTree, key: key}, key)
			want(place{setTree, "rounds", key}, "")
			want(place{tree: registerTree, key: key}, "["+key+"]")
			total++
		}
	}
	want(place{tree: counterTree, key: "rounds"}, fmt.Sprint(total))
	l.t.Logf("all %d rounds of writes are there", total)
}
