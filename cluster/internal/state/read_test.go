package state

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestScanRanges(t *testing.T) {
	s := open(t, vfs.NewMem())
	keys := []string{"\x00", "a", "a\x00", "b", "c", "\xff\xff"}
	// Two keys fill a page, so that most ranges take several.
	value := strings.Repeat("v", pageBytes/2)
	for _, key := range keys {
		s.write(start, in("t", put(key, value)), in("s", put(key, "")), in("u", put(key, "")), in("ta", put(key, "")))
	}
	bounds := append([]string{"", "bb"}, keys...)
	for _, from := range bounds {
		for _, to := range bounds {
			for variant := range 6 {
				r := &messages.KeyRange{Tree: "t", Start: []byte(from), End: []byte(to), Reverse: variant%2 == 1, Limit: uint64(variant / 2 * 2)}
				want := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k < from || (to != "" && k >= to) })
				if r.Reverse {
					slices.Reverse(want)
				}
				if r.Limit > 0 {
					want = want[:min(len(want), int(r.Limit))]
				}
				var got []string
				for _, found := range s.scan(r) {
					got = append(got, string(found.Key))
				}
				if !slices.Equal(got, want) {
					t.Errorf("%v: got %q, want %q", r, got, want)
				}
			}
		}
	}
}

func TestCursorsAndDumpsKeepTheirMoment(t *testing.T) {
	rng := newRNG(t)
	s := open(t, vfs.NewMem())
	s.write(start, noise(rng, 600, 1000))
	s.write(start, in("t", put("unflushed", "1")))
	wantKeys, wantDump := s.scan(&messages.KeyRange{Tree: "t"}), s.dump()

	cursor, err := s.Scan(&messages.KeyRange{Tree: "t"})
	check(t, err)
	firstPage, err := cursor.Next()
	check(t, err)
	if len(firstPage) > pageBytes/1000 {
		t.Errorf("a page has %d keys", len(firstPage))
	}
	dump, err := s.Dump()
	check(t, err)
	defer dump.Close()

	s.write(start, noise(rng, 700, 10))
	check(t, s.Install(nil, &messages.StateMeta{Applied: &messages.EntryID{Index: 50, Term: 3}}))
	wantEqual(t, len(s.scan(&messages.KeyRange{Tree: "t"})), 0)

	if got := slices.Concat(firstPage, drain(t, cursor)); !slices.EqualFunc(got, wantKeys, func(a, b *messages.KeyValue) bool {
		return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
	}) {
		t.Errorf("the cursor saw a change: %d keys, want %d", len(got), len(wantKeys))
	}
	var got bytes.Buffer
	check(t, dump.Stream(&got, messages.MaxLevel, model.Once, nil))
	if !bytes.Equal(got.Bytes(), wantDump) {
		t.Error("the dump saw a change")
	}
}

func TestCloseEndsEverything(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	s := open(t, vfs.NewMem())
	s.write(start, noise(newRNG(t), 100, 100))
	backup := s.dump()
	cursor, err := s.Scan(&messages.KeyRange{Tree: "t"})
	check(t, err)
	dump, err := s.Dump()
	check(t, err)
	staged, err := s.Stage(bytes.NewReader(backup))
	check(t, err)

	var started, finished sync.WaitGroup
	for title, call := range map[string]func() error{
		"Get":       func() error { _, err := s.Get(&messages.ReadKey{Tree: "t", Key: []byte("00001")}); return err },
		"Trees":     func() error { _, err := s.Trees(); return err },
		"Scan":      func() error { _, err := s.Scan(&messages.KeyRange{Tree: "t"}); return err },
		"Next":      func() error { _, err := cursor.Next(); return err },
		"Stream":    func() error { return dump.Stream(io.Discard, messages.MaxLevel, model.Once, nil) },
		"Dump":      func() error { _, err := s.tryDump(); return err },
		"Stage":     func() error { _, err := s.Stage(bytes.NewReader(backup)); return err },
		"StartSync": s.StartSync,
		"Apply":     func() error { _, err := s.trySend(start, s.nextBatch(in("t", put("k", "v")))); return err },
	} {
		started.Add(1)
		finished.Go(func() {
			err := call()
			started.Done()
			for err == nil {
				err = call()
			}
			if !errors.Is(err, store.ErrClosed) {
				t.Errorf("%s returned %v", title, err)
			}
		})
	}
	started.Wait()
	check(t, s.Close())
	finished.Wait()

	for _, err := range []error{s.Install(staged, s.Meta()), s.Install(nil, s.Meta()), s.Rebase(s.Meta())} {
		if !errors.Is(err, store.ErrClosed) {
			t.Errorf("replacing a closed state returned %v", err)
		}
	}
	cursor.Close()
	dump.Close()
	staged.Discard()
	check(t, s.Close())
	wantEqual(t, len(s.failures), 0)

	reopened := open(t, s.disk)
	wantEqual(t, reopened.Meta(), s.Meta())
	if _, err := s.disk.Stat("state/staging"); err == nil {
		t.Error("staged tables outlived a restart")
	}
	check(t, reopened.Close())
}
