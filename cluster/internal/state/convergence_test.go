package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

func (s *subject) timeOf(key string) uint64 {
	s.t.Helper()
	found, err := s.Get(&messages.ReadKey{Tree: "t", Key: []byte(key)})
	check(s.t, err)
	return found.GetTime()
}

func TestTwoSitesWritingOneKeyWithEqualTimestampsKeepTheSameWrite(t *testing.T) {
	// West's incarnation is the higher.
	for _, c := range []struct {
		east, west *messages.Op
		want       string
	}{
		{put("k", "east"), put("k", "west"), "k=west"},
		{del("k"), put("k", "west"), "k=west"},
		{put("k", "east"), del("k"), ""},
	} {
		east, west := linkedPair(t)
		east.write(start, in("t", put("k", "first")))
		east.ship(west, everything)
		const stamp = start + minute
		eastWrote, westWrote := east.write(stamp, in("t", c.east)), west.write(stamp, in("t", c.west))
		wantEqual(t, eastWrote.FirstTime, westWrote.FirstTime)
		east.ship(west, everything)
		west.ship(east, everything)
		wantEqual(t, []string{east.contents(lww), west.contents(lww)}, []string{c.want, c.want})
	}
}

func TestAClockSetBackAnHourChangesNothing(t *testing.T) {
	const past = start - 60*minute
	east, west := linkedPair(t)
	east.write(start, in("t", put("k", "before")), in("t", put("gone", "")), in("t", brief("brief", minute)))
	east.ship(west, everything)
	before := east.timeOf("k")

	east.restart()
	east.write(past, in("t", put("k", "after")), in("t", del("gone")))
	east.doChores(past)
	if after := east.timeOf("k"); after <= before {
		t.Errorf("the version went from %d to %d", before, after)
	}
	east.ship(west, everything)
	wantEqual(t, []string{east.contents(lww), west.contents(lww)}, []string{"brief=brief k=after", "brief=brief k=after"})
}

func randomOpIn(rng *rand.Rand, mode messages.Mode) *messages.Op {
	key, text := fmt.Sprint("k", rng.IntN(3)), fmt.Sprint(rng.IntN(4))
	switch {
	case mode == set && rng.IntN(3) == 0:
		return remove(key, text)
	case mode == set:
		return insert(key, text)
	case rng.IntN(5) == 0:
		return del(key)
	case mode == counter:
		return add(key, rng.Int64N(20)-5)
	}
	return put(key, text)
}

func TestDeltasThatComeTwiceLateOrByTwoRoutesGiveEqualStates(t *testing.T) {
	for _, mode := range []messages.Mode{lww, counter, set, register} {
		t.Run(mode.String(), func(t *testing.T) {
			rng := newRNG(t)
			east, west := linkedPair(t)
			peers := []*subject{east, west}
			for i := range uint64(60) {
				from := rng.IntN(2)
				peers[from].write(start+i*minute, as(mode, randomOpIn(rng, mode)))
				if rng.IntN(6) == 0 {
					peers[from].ship(peers[1-from], everything)
				}
			}
			east.write(start, as(mode, map[messages.Mode]*messages.Op{
				lww: put("last", "1"), counter: add("last", 1), set: insert("last", "1"), register: put("last", "1"),
			}[mode]))
			east.ship(west, everything)
			west.ship(east, everything)

			north := open(t, vfs.NewMem())
			north.roster = &messages.Membership{SiteId: 7, Site: "north", Incarnation: incarnation + 2, Index: 1}
			north.pairWith(east)
			north.pairWith(west)
			records := slices.Repeat(append(east.feed("t", 0), west.feed("t", 0)...), 2)
			rng.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
			for _, r := range records {
				via := peers[rng.IntN(2)]
				before := north.stateWith(via).Pairing.Cursor
				wantEqual(t, north.receive(via, &messages.Delivery{
					Before: before, After: &messages.Cursor{Incarnation: via.roster.Incarnation, Position: before.GetPosition() + 1},
					Mode: mode, Records: [][]byte{via.encode(r)},
				}), messages.Code_OK)
			}
			want := east.contents(mode)
			if want == "" {
				t.Fatal("east holds nothing")
			}
			wantEqual(t, []string{west.contents(mode), north.contents(mode)}, []string{want, want})
		})
	}
}
