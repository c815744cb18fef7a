package store

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestPowerLossWhileApplying(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	rng := newRNG(t)
	entries := randomLog(t, rng, 60)
	reference := open(t, vfs.NewMem())
	states := [][]byte{reference.dump()}
	for i := range entries {
		_, err := reference.Apply(entries[i:i+1], roster)
		check(t, err)
		states = append(states, reference.dump())
	}

	type crash struct {
		remains vfs.FS
		durable uint64
	}
	var crashes []crash
	var durable atomic.Uint64
	fs := crashfs.New(rng.Uint64())
	fs.Observe(func(remains *vfs.MemFS) { crashes = append(crashes, crash{remains, durable.Load()}) })
	s := open(t, fs)
	for group := range slices.Chunk(entries, 10) {
		_, err := s.Apply(group[:5], roster)
		check(t, err)
		check(t, s.StartSync())
		_, err = s.Apply(group[5:], nil)
		check(t, err)
		eventually.Holds(t, "the state is synced", func() bool { return s.Durable() >= group[4].Index })
		durable.Store(s.Durable())
	}
	check(t, s.Close())
	fs.Observe(nil)

	for _, c := range append(crashes, crash{fs.Crash(0), 60}) {
		recovered := open(t, c.remains)
		applied := recovered.Meta().Applied.Index
		if applied < c.durable || recovered.Durable() != applied || !bytes.Equal(recovered.dump(), states[applied]) {
			t.Fatalf("with %d durable, a crash left a wrong state at %d", c.durable, applied)
		}
		_, err := recovered.Apply(entries[applied:], roster)
		check(t, err)
		if !bytes.Equal(recovered.dump(), states[60]) {
			t.Fatalf("applying again from %d gave another state", applied)
		}
		check(t, recovered.Close())
	}
}

func TestDurableFollowsFullMemtables(t *testing.T) {
	rng := newRNG(t)
	fs := crashfs.New(rng.Uint64())
	s := open(t, fs)
	for range 20 {
		s.write(start, noise(rng, 50, 1000))
	}
	eventually.Holds(t, "a memtable is flushed", func() bool { return s.Durable() > 0 })
	durable := s.Durable()
	if applied := open(t, fs.Crash(0)).Meta().Applied.Index; applied < durable {
		t.Errorf("%d was durable, and a crash left %d", durable, applied)
	}
}

func TestPowerLossWhileReplacing(t *testing.T) {
	source := open(t, vfs.NewMem())
	_, err := source.Apply(randomLog(t, newRNG(t), 20), roster)
	check(t, err)
	// The applied index may fall, too.
	meta := &messages.StateMeta{Applied: &messages.EntryID{Index: 1, Term: 5}}

	for title, replace := range map[string]func(*subject) error{
		"install": func(s *subject) error { return s.installDump(source.dump()) },
		"empty":   func(s *subject) error { return s.Install(nil, meta) },
		"rebase":  func(s *subject) error { return s.Rebase(meta) },
	} {
		t.Run(title, func(t *testing.T) {
			fs := crashfs.New(newRNG(t).Uint64())
			s := open(t, fs)
			s.write(start, in("old", put("flushed", "1")))
			s.write(start, in("old", put("flushed", "2")))
			s.restart()
			whole := [][]byte{s.dump()}
			s.write(start, in("old", put("unflushed", "2")))
			whole = append(whole, s.dump())

			var crashes []vfs.FS
			fs.Observe(func(remains *vfs.MemFS) { crashes = append(crashes, remains) })
			check(t, replace(s))
			fs.Observe(nil)
			whole = append(whole, s.dump())

			wantEqual(t, open(t, fs.Crash(0)).dump(), whole[2])
			for i, remains := range crashes {
				recovered := open(t, remains)
				got := recovered.dump()
				if !slices.ContainsFunc(whole, func(state []byte) bool { return bytes.Equal(state, got) }) {
					t.Fatalf("crash %d left a mixture, with meta %v", i, recovered.Meta())
				}
				check(t, recovered.Close())
			}
		})
	}
}
