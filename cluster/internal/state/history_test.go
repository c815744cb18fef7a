package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

func openHistory(t *testing.T) *subject {
	if messages.Level(roster.Level) == messages.FirstLevel {
		t.Skip("no history tree is ever stored in format 1")
	}
	s := open(t, vfs.NewMem())
	s.level = 2
	return s
}

func deleteFrom(key string) *messages.Op {
	return &messages.Op{Kind: messages.Op_DELETE, Key: []byte(key), End: model.NoBound}
}

func compactTo(revision int64) *messages.Write {
	return as(history, &messages.Op{Kind: messages.Op_COMPACT, History: &messages.HistoryOp{Revision: revision}})
}

func (s *subject) revisions() *messages.Revisions {
	page, err := s.ReadHistory(&messages.HistoryQuery{Tree: "t"})
	check(s.t, err)
	return page.Revisions
}

// historyRows counts the heads, the versions and the rows of the journal.
func (s *subject) historyRows() (counts [3]int) {
	for i, space := range []byte{spaceHeads, spaceVersions, spaceJournal} {
		check(s.t, s.store.Read(func(v store.View) error {
			return v.Each(store.Prefixed([]byte{space}), func(_, _ []byte) (bool, error) {
				counts[i]++
				return true, nil
			})
		}))
	}
	return counts
}

// trimAll does chores as a primary would, and returns how many rounds that took.
func (s *subject) trimAll() (rounds int) {
	for stamp := start; s.Meta().Histories.NextTrim != 0; rounds++ {
		stamp = max(stamp, s.Meta().Histories.NextTrim)
		s.doChores(stamp)
	}
	return rounds
}

func (s *subject) fillHistory(keys, keyBytes int, lease uint64) (last *messages.WriteException) {
	const perWrite = 500
	for first := 0; first < keys; first += perWrite {
		write := as(history)
		for i := first; i < min(keys, first+perWrite); i++ {
			write.Ops = append(write.Ops, &messages.Op{Key: fmt.Appendf(nil, "%0*d", keyBytes, i), Value: []byte("v"), Lease: lease})
		}
		last = s.outcome(write)
	}
	return last
}

func TestACompactionLeavesOnlyTheRowsThatAreNeeded(t *testing.T) {
	skipIfShort(t)
	s := openHistory(t)
	const keys = 3 * maxTrimRows
	s.fillHistory(keys, 8, 0)
	s.fillHistory(keys, 8, 0)
	deleted := s.outcome(as(history, deleteFrom("00000010")))
	wantEqual(t, deleted.Counts, []int64{keys - 10})
	s.outcome(compactTo(deleted.Revision))

	// A reader that has begun may finish, and a new one may not begin.
	before := &messages.HistoryQuery{Tree: "t", End: model.NoBound, Revision: deleted.Revision - 1, CountOnly: true}
	if _, err := s.ReadHistory(before); !errors.Is(err, model.ErrCompacted) {
		t.Errorf("a read before the compaction got %v", err)
	}
	before.Begun = true
	page, err := s.ReadHistory(before)
	check(t, err)
	wantEqual(t, page.Count, keys)

	if rounds := s.trimAll(); rounds < 3 {
		t.Errorf("it was all trimmed in %d rounds", rounds)
	}
	if _, err := s.ReadHistory(before); !errors.Is(err, model.ErrCompacted) {
		t.Errorf("a read of what has been trimmed got %v", err)
	}
	// The compacted revision's deletes can still be watched, until the next compaction.
	wantEqual(t, s.historyRows()[1], keys)
	s.outcome(compactTo(s.outcome(as(history, put("z", "1"))).Revision))
	s.trimAll()
	wantEqual(t, s.historyRows(), [3]int{11, 11, 1})
}

func TestHistoryIsCompactedByItsAge(t *testing.T) {
	s := openHistory(t)
	for i := range uint64(10) {
		s.write(start+i*minute, as(history, put("k", fmt.Sprint(i))))
	}
	compactedAt := func(stamp uint64, age time.Duration) int64 {
		_, err := s.propose(&messages.Proposal{Stamp: stamp, Chores: true, HistoryAge: uint64(age)})
		check(t, err)
		return s.revisions().Compacted
	}
	wantEqual(t, compactedAt(start+10*minute, 0), -1)
	wantEqual(t, compactedAt(start+10*minute, time.Hour), -1)
	wantEqual(t, compactedAt(start+10*minute, 5*time.Minute+time.Second), 6)
	wantEqual(t, s.Meta().Histories.Oldest, start+5*minute)
	wantEqual(t, compactedAt(start+100*minute, time.Minute), 11)
	wantEqual(t, s.Meta().Histories.Oldest, 0)
}

func TestPagesOfAHistoryAddUpAtAnyRevision(t *testing.T) {
	skipIfShort(t)
	s := openHistory(t)
	const keys = 5000
	past := s.fillHistory(keys, 8, 0).Revision
	latest := s.outcome(as(history, deleteFrom("00004000"), put("00000000", "new"))).Revision
	for revision, want := range map[int64]int64{past: keys, latest: 4000} {
		for _, reverse := range []bool{false, true} {
			var got []string
			for query := (&messages.HistoryQuery{Tree: "t", End: model.NoBound, Revision: revision, Reverse: reverse}); query != nil; {
				query.Count = true
				page, err := s.ReadHistory(query)
				check(t, err)
				wantEqual(t, page.Count, want-int64(len(got)))
				for _, entry := range page.Entries {
					got = append(got, string(entry.Key))
				}
				query = model.RestOf(query, page)
			}
			if reverse {
				slices.Reverse(got)
			}
			wantEqual(t, slices.IsSorted(got) && int64(len(slices.Compact(got))) == want, true)
		}
	}
}

// Otherwise each page of a listing would walk all the keys that follow it.
func TestAListingIsCountedOnceThoughItsPagesAreSeveralOfOurs(t *testing.T) {
	s := openHistory(t)
	const keys, limit = 1000, 300
	revision := s.fillHistory(keys, 2000, 0).Revision
	var last []byte
	pages := 0
	for query := (&messages.HistoryQuery{Tree: "t", End: model.NoBound, Limit: limit, Count: true}); query != nil; pages++ {
		page, err := s.ReadHistory(query)
		check(t, err)
		query, last = model.RestOf(query, page), page.Entries[len(page.Entries)-1].Key
	}
	wantEqual(t, pages > 1, true)
	next := countedRange{tree: "t", start: string(last) + "\x00", siteID: s.Meta().Membership.GetSiteId(), revision: revision + 1}
	for i := range maxCounts / 2 {
		s.counts.remember(countedRange{revision: int64(i)}, 0)
	}
	count, _ := s.counts.find(next)
	wantEqual(t, count, keys-limit)

	for i := range 2 * maxCounts {
		s.counts.remember(countedRange{revision: int64(i)}, 0)
	}
	wantEqual(t, len(s.counts.newer)+len(s.counts.older) <= maxCounts, true)
}

func TestOneRevisionAndOneLeaseAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 64 MiB of keys")
	}
	s := openHistory(t)
	const keyBytes, lease = model.MaxKeyBytes - keyCost, 7
	const most = maxRevisionCost / model.MaxKeyBytes
	s.outcome(&messages.Write{Ops: []*messages.Op{{Kind: messages.Op_GRANT, Lease: lease, Ttl: minute}}})
	wantEqual(t, s.fillHistory(most, keyBytes, lease).Code, messages.Code_OK)
	wantEqual(t, s.outcome(as(history, &messages.Op{Key: []byte("z"), Lease: lease})).Code, messages.Code_LEASE_FULL)
	before := s.outcome(as(history, put("z", ""))).Revision
	wantEqual(t, s.outcome(as(history, deleteFrom(""))).Code, messages.Code_TOO_LARGE)

	// A second large write in the entry is told to come again.
	revoke := as(history, &messages.Op{Kind: messages.Op_REVOKE, Lease: lease})
	compare := &messages.Op{Kind: messages.Op_COMPARE, End: []byte("1"), History: &messages.HistoryOp{Relation: messages.HistoryOp_ANY}}
	outcomes := s.write(start, as(history, &messages.Op{Kind: messages.Op_BRANCH, History: &messages.HistoryOp{Compares: 1}}, compare), revoke).Exceptions
	wantEqual(t, []messages.Code{outcomes[0].Code, outcomes[1].Code}, []messages.Code{messages.Code_OK, messages.Code_OVERLOADED})
	wantEqual(t, s.outcome(revoke).Revision, before+1)
	wantEqual(t, s.historyRows()[0], 1)
}

func TestARevisionOutlastsItsTreeAndRisesWithARestore(t *testing.T) {
	s := openHistory(t)
	s.outcome(as(history, put("k", "1")))
	wantEqual(t, s.outcome(in("t", put("k", "1"))).Mode, history)
	s.outcome(in("t", &messages.Op{Kind: messages.Op_DROP_TREE}))
	wantEqual(t, s.historyRows(), [3]int{})
	s.outcome(in("t", put("k", "plain")))
	wantEqual(t, s.outcome(as(history, put("k", "1"))).Code, messages.Code_WRONG_MODE)
	s.outcome(in("t", &messages.Op{Kind: messages.Op_DROP_TREE}))
	wantEqual(t, s.outcome(as(history, put("k", "2"))).Revision, 4)

	s.reseed()
	wantEqual(t, s.revisions().Latest, 4)
	meta := proto.CloneOf(s.Meta())
	meta.Membership.SiteId++
	check(t, s.Rebase(meta))
	s.roster = meta.Membership
	if _, err := s.ReadHistory(&messages.HistoryQuery{Tree: "t"}); err == nil || !strings.Contains(err.Error(), "lift") {
		t.Errorf("a read before the lift got %v", err)
	}
	s.doChores(start + minute)
	lifted := int64((start + minute) / 1000)
	wantEqual(t, []int64{s.revisions().Compacted, s.revisions().Latest}, []int64{lifted, lifted})
	s.trimAll()
	page, err := s.ReadHistory(&messages.HistoryQuery{Tree: "t", Key: []byte("k")})
	check(t, err)
	wantEqual(t, page.Entries, []*messages.KeyValue{{Key: []byte("k"), Value: []byte("2"), Time: 4, Created: 4, Writes: 1}})
}

func TestLevel1KnowsNoHistory(t *testing.T) {
	s := open(t, vfs.NewMem())
	wantEqual(t, s.outcome(as(history, put("k", "1"))).Code, messages.Code_INVALID)
	wantEqual(t, s.Meta().Histories == nil, true)
}

func TestAPageOfChangesWithNoRoomOnlyGivesItsSize(t *testing.T) {
	s := openHistory(t)
	const valueBytes = 50 << 10
	put := as(history, &messages.Op{Key: []byte("k"), Value: make([]byte, valueBytes)})
	first := s.outcome(put).Revision
	s.outcome(put)
	s.outcome(as(history, deleteFrom("k")))
	read := func(roomBytes int) *model.ChangePage {
		page, err := s.ReadChanges(model.ChangeQuery{Tree: "t", Keys: model.Spans{{}}, From: model.Moment{Revision: first}, Previous: true, RoomBytes: roomBytes})
		check(t, err)
		return page
	}
	whole := read(0)
	wantEqual(t, len(whole.Changes), 3)
	// The room runs out at each of the four values in turn.
	for values := range 4 {
		page := read(values*valueBytes + valueBytes/2)
		if !page.Unread || len(page.Changes) > 0 || page.Next.Revision != first || page.SizeBytes < whole.SizeBytes || page.SizeBytes > whole.SizeBytes+1<<10 {
			t.Fatalf("with room for %d values: unread %v, %d changes, next %v, %d bytes", values, page.Unread, len(page.Changes), page.Next, page.SizeBytes)
		}
		if again := read(page.SizeBytes); again.Unread || again.SizeBytes != whole.SizeBytes || again.Next != whole.Next {
			t.Errorf("with the room that it asked for: unread %v, next %v, %d bytes", again.Unread, again.Next, again.SizeBytes)
		}
	}
}
