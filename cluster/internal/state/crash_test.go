package state

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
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
