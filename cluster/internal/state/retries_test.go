package state

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// eachUpheaval runs a test once for each thing that may befall a store between two entries.
func eachUpheaval(t *testing.T, test func(t *testing.T, s *subject, upheaval func())) {
	for title, upheaval := range map[string]func(*subject){
		"running": func(*subject) {}, "restarted": (*subject).restart, "reseeded": (*subject).reseed,
	} {
		t.Run(title, func(t *testing.T) {
			s := open(t, vfs.NewMem())
			test(t, s, func() { upheaval(s) })
		})
	}
}

func TestRetriedBatchAppliesOnce(t *testing.T) {
	eachUpheaval(t, func(t *testing.T, s *subject, upheaval func()) {
		claim := in("t", &messages.Op{Key: []byte("k"), Value: []byte("mine"), IfAbsent: true})
		batch := &messages.Batch{Lane: 1, Sequence: 5, Writes: []*messages.Write{claim, claim}}
		first, _ := s.send(start+9*minute, batch)
		wantEqual(t, len(first.Exceptions), 1)

		for _, now := range []uint64{start + 9*minute, start + 10*minute, start + 20*minute - 1} {
			s.write(now, in("t", del("k")))
			upheaval()
			again, code := s.send(now, batch)
			wantEqual(t, code, messages.Code_OK)
			wantEqual(t, again, first)
			_, code = s.send(now, &messages.Batch{Lane: 1, Sequence: 4, Writes: batch.Writes})
			wantEqual(t, code, messages.Code_UNKNOWN_OUTCOME)
			wantEqual(t, s.value("k"), "absent")
		}

		s.write(start+20*minute, in("t", del("k")))
		upheaval()
		_, code := s.send(start+20*minute, batch)
		wantEqual(t, code, messages.Code_FORGOTTEN)
		wantEqual(t, s.value("k"), "absent")

		s.send(start+20*minute, &messages.Batch{Lane: 1, Sequence: 6, After: s.Meta().Clock, Writes: batch.Writes})
		wantEqual(t, s.value("k"), "mine")
	})
}

func TestIdleSiteTakesNewLanes(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, in("t", put("k", "1")))
	after := s.Meta().Clock
	for lane := range uint64(2) {
		_, code := s.send(start+600*minute, &messages.Batch{Lane: lane, After: after, Writes: []*messages.Write{in("t", put("k", "2"))}})
		wantEqual(t, code, messages.Code_OK)
	}
}

func TestIdempotencyKeyCountsForTenMinutes(t *testing.T) {
	keyed := func(tree string, ops ...*messages.Op) *messages.Write {
		return &messages.Write{Tree: tree, Ops: ops, IdempotencyKey: []byte("once")}
	}
	eachUpheaval(t, func(t *testing.T, s *subject, upheaval func()) {
		const first = start + 7*minute
		repeat := &messages.WriteException{Write: 1, Version: &messages.Version{Time: first, Writer: incarnation}}
		refused := keyed("u", put("a", ""), &messages.Op{Key: []byte("k"), IfPresent: true})
		wantEqual(t, s.write(first, keyed("t", put("k", "1")), keyed("t", put("k", "1")), refused).Exceptions,
			[]*messages.WriteException{repeat, {Write: 2, Code: messages.Code_CONDITION_FAILED, Op: 1}})

		upheaval()
		wantEqual(t, s.write(first+5*minute, in("u", put("k", "")), refused, keyed("t", put("k", "other"))).Exceptions,
			[]*messages.WriteException{
				{Write: 1, Code: messages.Code_CONDITION_FAILED, Op: 1},
				{Write: 2, Code: messages.Code_IDEMPOTENCY_MISMATCH},
			})

		upheaval()
		wantEqual(t, s.write(first+10*minute-2, in("t", del("k")), keyed("t", put("k", "1"))).Exceptions,
			[]*messages.WriteException{repeat})
		wantEqual(t, s.value("k"), "absent")

		upheaval()
		wantEqual(t, len(s.write(first+10*minute, keyed("t", put("k", "2"))).Exceptions), 0)
		wantEqual(t, s.value("k"), "2")
	})
}

func TestExpiredRetryRecordsAreRemoved(t *testing.T) {
	s := open(t, vfs.NewMem())
	for i := range uint64(200) {
		write := &messages.Write{Tree: "t", Ops: []*messages.Op{put("k", "")}, IdempotencyKey: []byte{byte(i)}}
		s.send(start+i*minute, &messages.Batch{Lane: i, After: s.Meta().Clock, Writes: []*messages.Write{write}})
	}
	rows := map[byte]int{}
	check(t, s.store.Read(func(v store.View) error {
		return v.Each(store.Span{Lower: []byte{0}, Upper: []byte{0xff}}, func(key, _ []byte) (bool, error) {
			rows[key[0]]++
			return true, nil
		})
	}))
	const spaceMeta = 0x01
	wantEqual(t, rows, map[byte]int{spaceMeta: 1, spaceTrees: 1, spaceLanes: 20, spaceIdempotency: 20, spaceOf(lww): 1, spaceFeed: 200})
}
