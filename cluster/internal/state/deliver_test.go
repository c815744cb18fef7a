package state

import (
	"crypto/sha256"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// linkChange adds a link for all trees, or removes it.
func linkChange(site string, linked bool) *messages.LinkStep {
	change := &messages.LinkChange{Change: &messages.LinkChange_Remove{Remove: site}}
	if linked {
		change.Change = &messages.LinkChange_Add{Add: &messages.LinkSettings{Site: site, Trees: []string{"*"}}}
	}
	return &messages.LinkStep{Step: &messages.LinkStep_Change{Change: change}}
}

func (s *subject) step(step *messages.LinkStep) messages.Code {
	s.t.Helper()
	result, _ := s.send(start, &messages.Batch{LinkStep: step})
	return append(result.Exceptions, nil)[0].GetCode()
}

// linkedPair returns two sites that share tree "t".
func linkedPair(t *testing.T) (east, west *subject) {
	east, west = open(t, vfs.NewMem()), open(t, vfs.NewMem())
	west.roster = &messages.Membership{SiteId: 6, Site: "west", Incarnation: incarnation + 1, Index: 1}
	east.pairWith(west)
	west.pairWith(east)
	return east, west
}

func (s *subject) pairWith(peer *subject) {
	site := peer.roster.Site
	pair := &messages.Pair{PeerIncarnation: peer.roster.Incarnation, OwnIncarnation: s.roster.Incarnation}
	for _, step := range []*messages.LinkStep{linkChange(site, true), {Site: site, Tree: "t", Step: &messages.LinkStep_Pair{Pair: pair}}} {
		if code := s.step(step); code != messages.Code_OK {
			s.t.Fatalf("pairing with %s got %v", site, code)
		}
	}
}

func (s *subject) stateWith(peer *subject) *messages.TreeState {
	state, err := s.TreeState("t", peer.roster.Site, true)
	check(s.t, err)
	return state
}

// shipment takes up to limit records that the peer lacks, and has a mark if that is all.
func (s *subject) shipment(peer *subject, limit int) *messages.Delivery {
	own, before := s.stateWith(peer), peer.stateWith(s).Pairing.Cursor
	records := s.feed("t", before.GetPosition())
	d := &messages.Delivery{Before: before, Mode: own.Mode}
	if len(records) <= limit {
		d.Mark, limit = &messages.Mark{Cursor: own.Pairing.Cursor}, len(records)
	}
	d.After = &messages.Cursor{Incarnation: own.Incarnation, Position: before.GetPosition() + uint64(limit)}
	for _, r := range records[:limit] {
		d.Records = append(d.Records, s.encode(r))
	}
	return d
}

func (s *subject) encode(r *messages.Record) []byte {
	encoded, err := codec.AppendRecord(nil, r)
	check(s.t, err)
	return encoded
}

func (s *subject) receive(peer *subject, d *messages.Delivery) messages.Code {
	return s.step(&messages.LinkStep{Site: peer.roster.Site, Tree: "t", Step: &messages.LinkStep_Delivery{Delivery: d}})
}

const everything = 1 << 20

func (s *subject) ship(peer *subject, limit int) {
	s.t.Helper()
	if code := peer.receive(s, s.shipment(peer, limit)); code != messages.Code_OK {
		s.t.Fatalf("a delivery got %v", code)
	}
}

func TestARefusedDeliveryChangesNothing(t *testing.T) {
	east, west := linkedPair(t)
	east.write(start, in("t", put("a", "1")))
	first := east.shipment(west, everything)
	wantEqual(t, west.receive(east, first), messages.Code_OK)
	wantEqual(t, west.feedPage("t", 0).Rows[0].Runs[0].Sender, incarnation)
	east.write(start, in("t", put("b", "2")))
	before := west.stateWith(east)

	elided := east.encode(&messages.Record{Key: []byte("a"), ValueHash: make([]byte, sha256.Size), Time: start + minute, Origin: incarnation})
	for title, c := range map[string]struct {
		spoil func(*messages.Delivery)
		want  messages.Code
	}{
		"repeat":         {func(d *messages.Delivery) { d.Before = first.Before }, messages.Code_WRONG_CURSOR},
		"another round":  {func(d *messages.Delivery) { d.Round++ }, messages.Code_WRONG_CURSOR},
		"another sender": {func(d *messages.Delivery) { d.After.Incarnation++ }, messages.Code_WRONG_CURSOR},
		"another mode":   {func(d *messages.Delivery) { d.Mode = set }, messages.Code_WRONG_MODE},
		"bad record":     {func(d *messages.Delivery) { d.Records = append(d.Records, []byte{0xff}) }, messages.Code_INVALID},
		"value not held": {func(d *messages.Delivery) { d.Records = append(d.Records, elided) }, messages.Code_VALUE_CHANGED},
	} {
		t.Run(title, func(t *testing.T) {
			d := east.shipment(west, everything)
			c.spoil(d)
			wantEqual(t, west.receive(east, d), c.want)
			after := west.stateWith(east)
			// Level 1 keeps no record of what has arrived, and gives the site's clock, which each step moves.
			if after.Heard == west.Meta().Clock {
				after.Heard = before.Heard
			}
			wantEqual(t, after, before)
			wantEqual(t, west.contents(lww), "a=1")
		})
	}
}

func TestAnElidedValueIsRestored(t *testing.T) {
	for _, value := range []string{"held", ""} {
		east, west := linkedPair(t)
		west.write(start, in("t", put("k", value)))
		hash := sha256.Sum256([]byte(value))
		d := east.shipment(west, everything)
		d.Records = [][]byte{east.encode(&messages.Record{Key: []byte("k"), ValueHash: hash[:], Time: start + minute, Origin: incarnation})}
		wantEqual(t, west.receive(east, d), messages.Code_OK)
		wantEqual(t, west.feed("t", 1), []*messages.Record{{Key: []byte("k"), Value: []byte(value), Time: start + minute, Origin: incarnation}})
	}
}

func TestAPreparedBatchIsUnseenUntilItsCommit(t *testing.T) {
	east, west := linkedPair(t)
	east.write(start, in("t", put("a", "east"), put("b", "east"), put("c", "east")))
	west.write(start+minute, in("t", put("b", "west")))
	east.ship(west, 2)
	west.reseed()
	east.ship(west, 1)
	wantEqual(t, west.contents(lww), "b=west")
	east.ship(west, 1)
	wantEqual(t, west.contents(lww), "a=east b=west c=east")
	wantEqual(t, west.story("t", 1), "put:a* put:c* commit")
	rows, _ := west.countRows(spacePrepared)
	wantEqual(t, rows, 0)
}

func TestASeedDiscardsAPreparedBatch(t *testing.T) {
	east, west := linkedPair(t)
	east.write(start, in("t", put("a", "1"), put("b", "1")))
	east.ship(west, 2)
	commit := east.shipment(west, everything)
	commit.BeginsSeed = true
	wantEqual(t, west.receive(east, commit), messages.Code_OK)
	wantEqual(t, west.contents(lww), "")
}

func TestConcurrentWritesMergeByMode(t *testing.T) {
	for want, c := range map[string]struct{ both, east, west *messages.Write }{
		"k=later": {as(lww, put("k", "")), as(lww, del("k")), as(lww, put("k", "later"))},
		"":        {as(lww, put("k", "")), as(lww, put("k", "earlier")), as(lww, del("k"))},
		"k=7":     {as(counter, add("k", 1)), as(counter, add("k", 2)), as(counter, add("k", 4))},
		"k=2":     {as(counter, add("k", 1)), as(counter, add("k", 2)), as(counter, del("k"))},
		"k=x":     {as(set, insert("k", "x"), insert("k", "y")), as(set, insert("k", "x")), as(set, del("k"))},
		"k=[e w]": {as(register, put("k", "old")), as(register, put("k", "e")), as(register, put("k", "w"))},
	} {
		east, west := linkedPair(t)
		east.write(start, c.both)
		east.ship(west, everything)
		east.write(start+minute, c.east)
		west.write(start+2*minute, c.west)
		east.ship(west, everything)
		west.ship(east, everything)
		wantEqual(t, []string{east.contents(c.both.Mode), west.contents(c.both.Mode)}, []string{want, want})
	}
}

func TestARefreshElsewhereBeatsAnExpiry(t *testing.T) {
	east, west := linkedPair(t)
	east.write(start, in("t", brief("refreshed", minute), brief("left", minute)))
	east.ship(west, everything)
	west.write(start, in("t", put("refreshed", "1")))
	east.doChores(start + minute)
	east.ship(west, everything)
	west.ship(east, everything)
	wantEqual(t, []string{east.contents(lww), west.contents(lww)}, []string{"refreshed=1", "refreshed=1"})
}

func TestATombstoneGoesOnceOldAndMarked(t *testing.T) {
	for _, write := range []*messages.Write{as(lww, put("k", "")), as(counter, add("k", 1)), as(set, insert("k", "m")), as(register, put("k", ""))} {
		east, west := linkedPair(t)
		emptyAt := func(stamp uint64) bool {
			east.doChores(stamp)
			return east.stateWith(west).Empty
		}
		east.write(start, write, as(write.Mode, del("k"), del("other")))
		// A mark that stops short of the batch's commit is not enough.
		east.ship(west, int(east.stateWith(west).Head)-1)
		west.ship(east, everything)
		wantEqual(t, emptyAt(start+2*tombstoneAge), false)
		if east.stateWith(west).WaitingTombstones == 0 {
			t.Error("no tombstone is said to wait")
		}
		east.ship(west, everything)
		west.ship(east, everything)
		east.reseed()
		wantEqual(t, emptyAt(start+tombstoneAge-1), false)
		wantEqual(t, emptyAt(start+tombstoneAge), true)
	}
}

func TestALinkRemovedForLongLapses(t *testing.T) {
	east, west := linkedPair(t)
	east.write(start, in("t", put("k", "")), in("t", del("k")))
	east.step(linkChange("west", false))
	east.doChores(start + tombstoneAge)
	east.step(linkChange("west", true))
	wantEqual(t, east.stateWith(west).Empty, true)
	wantEqual(t, east.receive(west, west.shipment(east, everything)), messages.Code_WRONG_CURSOR)
}

func TestABatchCannotBeCommittedInAnotherMode(t *testing.T) {
	east, west := linkedPair(t)
	peer := west.roster.Incarnation
	delta, err := (&messages.Delta{Cells: []*messages.Cell{{Writer: peer, PutTime: start, PutTotal: 1}}}).MarshalVT()
	check(t, err)
	first := &messages.Cursor{Incarnation: peer, Position: 1}
	prepared := east.receive(west, &messages.Delivery{After: first, Mode: messages.Mode_MODE_COUNTER, Records: [][]byte{east.encode(&messages.Record{
		Key: []byte("k"), Time: start, Origin: peer, Mode: messages.Mode_MODE_COUNTER, Delta: delta, Prepared: true, BatchId: start,
	})}})
	committed := east.receive(west, &messages.Delivery{Before: first, After: &messages.Cursor{Incarnation: peer, Position: 2}, Records: [][]byte{
		east.encode(&messages.Record{Kind: messages.Record_COMMIT, Time: start, Origin: peer, BatchId: start}),
	}})
	if prepared != messages.Code_OK || committed != messages.Code_INVALID {
		t.Fatalf("the two shipments got %v and %v", prepared, committed)
	}
}

func TestAPutThatLosesToATombstoneHasItShippedAgain(t *testing.T) {
	for mode, ops := range map[messages.Mode][2]*messages.Op{lww: {put("k", "v"), del("k")}, set: {insert("k", "m"), remove("k", "m")}} {
		east, west := linkedPair(t)
		east.level, west.level = 2, 2
		east.write(start, as(mode, ops[0]))
		old := east.encode(east.feed("t", 0)[0])
		east.write(start, as(mode, ops[1]))
		exchange(east, west)
		east.doChores(start + 2*tombstoneAge)

		// A merge with old data gives east the put again, while west still has its tombstone.
		revival := west.shipment(east, everything)
		revival.Records = [][]byte{old}
		wantEqual(t, east.receive(west, revival), messages.Code_OK)
		wantEqual(t, east.contents(mode) != "", true)
		exchange(east, west)
		wantEqual(t, []string{east.contents(mode), west.contents(mode)}, []string{"", ""})
	}
}
