package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestDurableFollowsFullMemtables(t *testing.T) {
	rng := newRNG(t)
	fs := crashfs.New(rng.Uint64())
	s := open(t, fs)
	for range 20 {
		s.write(noise(rng, 50, 1000))
	}
	eventually.Holds(t, "a memtable is flushed", func() bool { return s.Durable() > 0 })
	durable := s.Durable()
	if applied := open(t, fs.Crash(0)).Meta().Applied.Index; applied < durable {
		t.Errorf("%d was durable, and a crash left %d", durable, applied)
	}
}

func TestPowerLossWhileReplacing(t *testing.T) { inEachFormat(t, testPowerLossWhileReplacing) }

func testPowerLossWhileReplacing(t *testing.T) {
	source := open(t, vfs.NewMem())
	for i := range 20 {
		source.write(noise(newRNG(t), 20-i, 20))
	}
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
			s.write(rows{"flushed": "1"})
			s.write(rows{"flushed": "2"})
			s.restart()
			whole := [][]byte{s.dump()}
			s.write(rows{"unflushed": "2"})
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
