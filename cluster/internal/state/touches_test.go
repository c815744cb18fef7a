package state

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func touch(key string, ttl uint64) *messages.Op {
	return &messages.Op{Kind: messages.Op_TOUCH, Key: []byte(key), Ttl: ttl}
}

// sessionAtBothSites has east put the key "s" for a minute.
func sessionAtBothSites(t *testing.T) (east, west *subject) {
	east, west = linkedPair(t)
	east.level, west.level = 2, 2
	east.write(start, in("t", brief("s", minute)))
	exchange(east, west)
	return east, west
}

func exchange(a, b *subject) {
	for range 2 {
		a.ship(b, everything)
		b.ship(a, everything)
	}
}

func (s *subject) deadline(key string) uint64 {
	found, err := s.Get(&messages.ReadKey{Tree: "t", Key: []byte(key)})
	check(s.t, err)
	return found.GetDeadline()
}

func TestWhatBeatsATouch(t *testing.T) {
	const hour = 60 * minute
	for name, c := range map[string]struct {
		elsewhere func(*subject)
		want      uint64
	}{
		"nothing":           {func(*subject) {}, start + second + hour},
		"an earlier touch":  {func(s *subject) { s.write(start+1000, in("t", touch("s", 2*hour))) }, start + second + hour},
		"a later touch":     {func(s *subject) { s.write(start+2*second, in("t", touch("s", minute))) }, start + 2*second + minute},
		"an earlier delete": {func(s *subject) { s.write(start+1000, in("t", del("s"))) }, 0},
		"an expiry":         {func(s *subject) { s.doChores(start + minute) }, 0},
	} {
		for _, touchedAtOrigin := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", at the origin: ", touchedAtOrigin), func(t *testing.T) {
				toucher, other := sessionAtBothSites(t)
				if !touchedAtOrigin {
					toucher, other = other, toucher
				}
				toucher.write(start+second, in("t", touch("s", hour)))
				c.elsewhere(other)
				exchange(toucher, other)
				wantEqual(t, []uint64{toucher.deadline("s"), other.deadline("s")}, []uint64{c.want, c.want})
			})
		}
	}
}

func TestAnotherSitesFastClockEndsNoKeyEarlyButStopsItsTouches(t *testing.T) {
	east, west := sessionAtBothSites(t)
	west.doChores(start + minute)
	exchange(east, west)
	wantEqual(t, east.outcome(in("t", touch("s", minute))).Code, messages.Code_CONDITION_FAILED)
	wantEqual(t, east.deadline("s"), start+minute)
}

func TestNoTouchIsTakenForASiteAtLevel1(t *testing.T) {
	east, _ := sessionAtBothSites(t)
	for level, want := range []messages.Code{1: messages.Code_NEEDS_UPGRADE, 2: messages.Code_OK}[1:] {
		east.step(&messages.LinkStep{Site: "west", Step: &messages.LinkStep_PeerLevel{PeerLevel: uint32(level + 1)}})
		wantEqual(t, east.outcome(in("t", touch("s", minute))).Code, want)
	}
}

func TestTouchesRewriteOnlySoMuch(t *testing.T) {
	s := openAtLevel2(t)
	tooMany := in("t")
	for i := range 5 {
		s.write(start, in("t", put(fmt.Sprint(i), strings.Repeat("v", 1<<20))))
		tooMany.Ops = append(tooMany.Ops, touch(fmt.Sprint(i), minute))
	}
	wantEqual(t, s.outcome(tooMany).Code, messages.Code_TOO_LARGE)

	// Each of these entries is as much as one batch of the store takes.
	var entries []*messages.Entry
	for i := range uint64(2) {
		batch := s.nextBatch()
		for range maxRewrittenBytes>>20 + 2 {
			batch.Writes = append(batch.Writes, in("t", touch("0", (i+1)*minute)))
		}
		entries = append(entries, entryOf(t, s.Meta().Applied.Index+1+i, &messages.Proposal{Stamp: start, Level: 2, Batches: []*messages.Batch{batch}}))
	}
	results, err := s.Apply(entries, nil)
	check(t, err)
	for _, result := range results {
		refused := result.Results[0].Exceptions
		if len(refused) != 1 || refused[0].Code != messages.Code_OVERLOADED {
			t.Errorf("the exceptions are %v", refused)
		}
	}
	wantEqual(t, []uint64{s.Meta().Applied.Index, s.deadline("0")}, []uint64{entries[1].Index, start + 2*minute})
}

func TestACountersTTLRemovesItsOwnSitesShare(t *testing.T) {
	east, west := linkedPair(t)
	east.level, west.level = 2, 2
	expiring := func(amount int64) *messages.Write {
		op := add("n", amount)
		op.Ttl = minute
		return as(counter, op)
	}
	east.write(start, expiring(1))
	west.write(start, as(counter, add("n", 100)))
	east.write(start+minute-1, expiring(2))
	exchange(east, west)
	wantEqual(t, west.contents(counter), "n=103")
	// The share's time has come, though no chores have removed it.
	wantEqual(t, east.write(start+minute, expiring(10)).Exceptions[0].Counts, []int64{110})
	east.doChores(start + 2*minute - 1)
	wantEqual(t, east.contents(counter), "n=110")
	east.doChores(start + 2*minute)
	exchange(east, west)
	wantEqual(t, []string{east.contents(counter), west.contents(counter)}, []string{"n=100", "n=100"})
}
