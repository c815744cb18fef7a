package state

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	minute = uint64(time.Minute)
	// start is the first instant of an epoch.
	start        = 3_000_000 * epochNanos
	incarnation  = 77
	tombstoneAge = 10 * minute
)

var roster = &messages.Membership{SiteId: 5, Site: "east", Incarnation: incarnation, Index: 1}

// TestMain runs every test on each format of the store, which the roster's level decides.
func TestMain(m *testing.M) {
	formats := []uint32{1, 2}
	if flag.Parse(); testing.Short() {
		formats = formats[1:]
	}
	for _, format := range formats {
		if roster.Level = messages.LevelField(format); m.Run() != 0 {
			fmt.Println("That was in format", format)
			return
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRNG(t testing.TB) *rand.Rand {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// subject is a state under test.
type subject struct {
	*State
	t        testing.TB
	disk     vfs.FS
	failures chan error
	sequence uint64
	roster   *messages.Membership
	// Its entries carry this bound and this level.
	feedBytes uint64
	level     uint32
	// term is that of its entries, if it is not 0.
	term uint64
}

func tryOpen(t testing.TB, fs vfs.FS) (*subject, error) {
	failures := make(chan error, 10)
	opened, err := Open(Options{FS: fs, Dir: "state", SeparateAll: true, Failed: func(err error) { failures <- err }})
	if err != nil {
		if len(failures) > 0 {
			t.Errorf("Failed was called though Open returned %v", err)
		}
		return nil, err
	}
	t.Cleanup(func() { _ = opened.Close() })
	return &subject{State: opened, t: t, disk: fs, failures: failures, roster: roster}, nil
}

func open(t testing.TB, fs vfs.FS) *subject {
	t.Helper()
	s, err := tryOpen(t, fs)
	check(t, err)
	return s
}

func (s *subject) restart() {
	check(s.t, s.Close())
	s.State = open(s.t, s.disk).State
}

// reseed replaces the state with a new one that is filled from its dump.
func (s *subject) reseed() {
	next := open(s.t, vfs.NewMem())
	check(s.t, next.installDump(s.dump()))
	check(s.t, s.Close())
	s.State, s.disk = next.State, next.disk
}

func (s *subject) installDump(dump []byte) error {
	staged, err := s.Stage(bytes.NewReader(dump))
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

func newEntry(t testing.TB, index, stamp uint64, batches ...*messages.Batch) *messages.Entry {
	return entryOf(t, index, &messages.Proposal{Stamp: stamp, Batches: batches})
}

func entryOf(t testing.TB, index uint64, proposal *messages.Proposal) *messages.Entry {
	proposal.Id, proposal.TombstoneAge = index+100, tombstoneAge
	data, err := proposal.MarshalVT()
	check(t, err)
	return &messages.Entry{Index: index, Term: 2, Data: data}
}

func (s *subject) trySend(stamp uint64, batch *messages.Batch) ([]*messages.ProposalResult, error) {
	return s.propose(&messages.Proposal{Stamp: stamp, Batches: []*messages.Batch{batch}})
}

func (s *subject) propose(proposal *messages.Proposal) ([]*messages.ProposalResult, error) {
	proposal.FeedBytes, proposal.Level = s.feedBytes, s.level
	entry := entryOf(s.t, s.Meta().Applied.Index+1, proposal)
	entry.Term = max(entry.Term, s.term)
	return s.Apply([]*messages.Entry{entry}, s.roster)
}

func (s *subject) doChores(stamp uint64) {
	s.t.Helper()
	_, err := s.propose(&messages.Proposal{Stamp: stamp, Chores: true})
	check(s.t, err)
}

// outcome applies one write, and returns its exception or an empty one.
func (s *subject) outcome(write *messages.Write) *messages.WriteException {
	s.t.Helper()
	return append(s.write(start, write).Exceptions, new(messages.WriteException))[0]
}

func (s *subject) send(stamp uint64, batch *messages.Batch) (*messages.BatchResult, messages.Code) {
	s.t.Helper()
	results, err := s.trySend(stamp, batch)
	check(s.t, err)
	return results[0].Results[0], results[0].Codes[0]
}

func (s *subject) nextBatch(writes ...*messages.Write) *messages.Batch {
	s.sequence++
	return &messages.Batch{Lane: 1000, Sequence: s.sequence, After: s.Meta().Clock, Writes: writes}
}

// write applies writes as a new batch.
func (s *subject) write(stamp uint64, writes ...*messages.Write) *messages.BatchResult {
	s.t.Helper()
	result, code := s.send(stamp, s.nextBatch(writes...))
	if code != messages.Code_OK {
		s.t.Fatalf("a new batch got %v", code)
	}
	return result
}

// value returns what tree "t" has under key, or "absent".
func (s *subject) value(key string) string {
	s.t.Helper()
	found, err := s.Get(&messages.ReadKey{Tree: "t", Key: []byte(key)})
	check(s.t, err)
	if found == nil {
		return "absent"
	}
	return string(found.Value)
}

func drain(t testing.TB, cursor *Cursor) (all []*messages.KeyValue) {
	t.Helper()
	defer cursor.Close()
	for {
		page, err := cursor.Next()
		check(t, err)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func (s *subject) scan(keys *messages.KeyRange) []*messages.KeyValue {
	s.t.Helper()
	cursor, err := s.Scan(keys)
	check(s.t, err)
	return drain(s.t, cursor)
}

func put(key, value string) *messages.Op {
	return &messages.Op{Key: []byte(key), Value: []byte(value)}
}

func del(key string) *messages.Op { return &messages.Op{Kind: messages.Op_DELETE, Key: []byte(key)} }

func in(tree string, ops ...*messages.Op) *messages.Write {
	return &messages.Write{Tree: tree, Ops: ops}
}

// noise is a write of count keys to tree "t", with values that do not compress.
func noise(rng *rand.Rand, count, valueBytes int) *messages.Write {
	write := in("t")
	for i := range count {
		value := make([]byte, valueBytes)
		for j := range value {
			value[j] = byte(rng.Uint32())
		}
		write.Ops = append(write.Ops, &messages.Op{Key: fmt.Appendf(nil, "%05d", i), Value: value})
	}
	return write
}

// skipIfShort is for a test that writes many rows from one goroutine. The race detector would be slow on it, and find nothing.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes too much for the short form")
	}
}
