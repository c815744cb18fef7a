package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// roster decides the format of what the tests write.
var roster = &messages.Membership{SiteId: 5, Site: "east", Index: 1, Level: 2}

// inEachFormat runs a test twice. It must not be parallel.
func inEachFormat(t *testing.T, test func(*testing.T)) {
	for _, format := range []uint32{1, 2} {
		roster.Level = messages.LevelField(format)
		t.Run(fmt.Sprint("format ", format), test)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func newRNG(t testing.TB) *rand.Rand {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// subject is a store under test.
type subject struct {
	*Store
	t        testing.TB
	disk     vfs.FS
	failures chan error
}

func loadNothing(Reader, *messages.StateMeta) error { return nil }

func anyRow(_, _ []byte) bool { return true }

func tryOpen(t testing.TB, fs vfs.FS) (*subject, error) { return tryOpenWith(t, Options{FS: fs}) }

func tryOpenWith(t testing.TB, options Options) (*subject, error) {
	failures := make(chan error, 10)
	options.Dir, options.Failed = "state", func(err error) { failures <- err }
	opened, err := Open(options, loadNothing)
	if err != nil {
		if len(failures) > 0 {
			t.Errorf("Failed was called though Open returned %v", err)
		}
		return nil, err
	}
	t.Cleanup(func() { _ = opened.Close() })
	return &subject{Store: opened, t: t, disk: options.FS, failures: failures}, nil
}

func open(t testing.TB, fs vfs.FS) *subject {
	t.Helper()
	s, err := tryOpen(t, fs)
	check(t, err)
	return s
}

// Size measures what the store takes on disk now.
func (s *subject) Size() uint64 {
	check(s.t, s.use(s.measure))
	return s.Space().Total
}

func (s *subject) restart() {
	check(s.t, s.Close())
	s.Store = open(s.t, s.disk).Store
}

// reseed replaces the store with a new one that is filled from its dump.
func (s *subject) reseed() {
	next := open(s.t, vfs.NewMem())
	check(s.t, next.installDump(s.dump()))
	check(s.t, s.Close())
	s.Store, s.disk = next.Store, next.disk
}

func (s *subject) installDump(dump []byte) error {
	staged, err := s.Stage(bytes.NewReader(dump), anyRow)
	if err != nil {
		return err
	}
	return s.Install(staged, staged.Summary().Meta)
}

func (s *subject) tryDump() ([]byte, error) {
	dump, err := s.Dump()
	if err != nil {
		return nil, err
	}
	defer dump.Close()
	var out bytes.Buffer
	err = dump.Stream(&out, messages.MaxLevel, model.Once, nil)
	return out.Bytes(), err
}

func (s *subject) dump() []byte {
	s.t.Helper()
	dump, err := s.tryDump()
	check(s.t, err)
	return dump
}

// rows are keys, less their first byte, and what to store under them.
type rows map[string]string

func keyOf(key string) []byte { return append([]byte{FirstValueSpace}, key...) }

// tryWrite stores rows as the effect of the next entry.
func (s *subject) tryWrite(changes rows) error {
	meta := &messages.StateMeta{Applied: &messages.EntryID{Index: s.Meta().Applied.Index + 1, Term: 2}, Membership: roster}
	return s.Write(BatchOptions{}, func(batch Batch) (*messages.StateMeta, error) {
		for key, row := range changes {
			if err := batch.Set(keyOf(key), []byte(row)); err != nil {
				return nil, err
			}
		}
		return meta, nil
	})
}

func (s *subject) write(changes rows) {
	s.t.Helper()
	check(s.t, s.tryWrite(changes))
}

// tryCompact merges all the rows, which separates the large values of any two tables that overlap.
func (s *subject) tryCompact() error {
	return s.useOrGiveUp(func() error { return s.db.Compact(s.t.Context(), metaKey(), endKey(), false) })
}

func (s *subject) tryValue(key string) (value string, err error) {
	err = s.Read(func(v View) error {
		_, err := v.Get(keyOf(key), func(row []byte) error {
			value = string(row)
			return nil
		})
		return err
	})
	return value, err
}

func (s *subject) value(key string) string {
	s.t.Helper()
	value, err := s.tryValue(key)
	check(s.t, err)
	return value
}

// noise is count rows that do not compress.
func noise(rng *rand.Rand, count, rowBytes int) rows {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], rng.Uint64())
	changes, source := rows{}, rand.NewChaCha8(seed)
	for i := range count {
		row := make([]byte, rowBytes)
		_, _ = source.Read(row) // It never fails.
		changes[fmt.Sprintf("%05d", i)] = string(row)
	}
	return changes
}

// skipIfShort is for a test that writes many rows from one goroutine. The race detector would be slow on it, and find nothing.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes too much for the short form")
	}
}
