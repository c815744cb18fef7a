package state

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

const second = minute / 60

func openAtLevel2(t *testing.T) *subject {
	s := open(t, vfs.NewMem())
	s.level = 2
	return s
}

// briefKeys is a write of so many new keys.
func briefKeys(tree, prefix string, count int, ttl uint64) *messages.Write {
	write := in(tree)
	for i := range count {
		write.Ops = append(write.Ops, brief(fmt.Sprint(prefix, i), ttl))
	}
	return write
}

func (s *subject) countKeys(tree string) int { return len(s.scan(&messages.KeyRange{Tree: tree})) }

func TestAKeyWithAFarDeadlineIsListedOnce(t *testing.T) {
	s := openAtLevel2(t)
	for i := range uint64(20) {
		s.write(start+i, in("t", brief("renewed", 60*minute)), in("t", brief("by turns", 60*minute)), in("t", brief("deleted", 60*minute)))
		s.write(start+i, in("t", put("by turns", "for good")))
		s.write(start+i, in("t", del("deleted")))
	}
	listed, _ := s.countRows(spaceExpiry)
	wantEqual(t, listed, 1)
	s.doChores(start + 61*minute)
	wantEqual(t, []string{s.value("renewed"), s.value("by turns")}, []string{"absent", "for good"})
}

func TestExpiryKeepsUpWithWritesOfAnySize(t *testing.T) {
	skipIfShort(t)
	s := openAtLevel2(t)
	const keys = 1500
	for round := range uint64(5) {
		now := start + round*second
		s.write(now, briefKeys("t", fmt.Sprint(round, "/"), keys, second))
		s.doChores(now)
		wantEqual(t, s.countKeys("t"), keys)
	}
}

func TestOneTreesBacklogDelaysNoOther(t *testing.T) {
	s := openAtLevel2(t)
	s.write(start, briefKeys("crowded", "", 3000, second))
	s.write(start, briefKeys("lone", "", 1, 2*second), briefKeys("several", "", 100, 2*second))
	s.doChores(start + minute)
	if wantEqual(t, []int{s.countKeys("lone"), s.countKeys("several")}, []int{0, 0}); s.countKeys("crowded") < 2000 {
		t.Errorf("one entry left only %d keys", s.countKeys("crowded"))
	}
}

func TestEveryKeyExpiresInTheEndAndNoneEarly(t *testing.T) {
	s, rng := open(t, vfs.NewMem()), newRNG(t)
	now, deadlines := start, map[string]map[string]uint64{}
	verify := func(overdueToo bool) {
		for tree, keys := range deadlines {
			present := map[string]bool{}
			for _, found := range s.scan(&messages.KeyRange{Tree: tree}) {
				present[string(found.Key)] = true
			}
			for key, deadline := range keys {
				if present[key] != (deadline > now) && (overdueToo || !present[key]) {
					t.Fatalf("at %d, %s/%s with the deadline %d is present: %v", now, tree, key, deadline, present[key])
				}
			}
		}
	}
	for step := range 120 {
		s.level = messages.LevelField(uint32(min(2, 1+step/20)))
		// There are more trees than backlogs.
		tree, ttl := fmt.Sprint("t", rng.IntN(maxExpiryBacklogs+4)), []uint64{1, second, 20 * second, 3 * minute}[rng.IntN(4)]
		write := briefKeys(tree, fmt.Sprint(rng.IntN(2), "/"), 1+rng.IntN(100), ttl)
		if s.write(now, write); deadlines[tree] == nil {
			deadlines[tree] = map[string]uint64{}
		}
		for _, op := range write.Ops {
			deadlines[tree][string(op.Key)] = now + ttl
		}
		if now += rng.Uint64N(second); rng.IntN(30) == 0 {
			s.doChores(now)
			s.reseed()
			verify(false)
		}
	}
	for ; s.Meta().NextExpiry != 0; now += 40 * second {
		for next := s.Meta().NextExpiry; next != 0 && next <= now; next = s.Meta().NextExpiry {
			s.doChores(now)
		}
		verify(true)
	}
	listed, _ := s.countRows(spaceExpiry)
	wantEqual(t, listed, 0)
}

func TestASmallBacklogAmongALargeOneTakesFewRounds(t *testing.T) {
	skipIfShort(t)
	s := openAtLevel2(t)
	for i := range uint64(5) {
		s.write(start+i, briefKeys("crowded", fmt.Sprint(i, "/"), 10_000, second), briefKeys("small", fmt.Sprint(i, "/"), 40, second))
	}
	for range 4 {
		s.doChores(start + 2*second)
	}
	if left := s.countKeys("small"); left > 0 {
		t.Errorf("%d keys are left", left)
	}
}

func TestANewWriterSoonExpiresAKeyThatOnlyItsClockMadeLongOverdue(t *testing.T) {
	if messages.Level(roster.Level) == messages.FirstLevel {
		t.Skip("no one-way tree is ever stored in format 1")
	}
	east, west := linkedPair(t)
	east.level, west.level = 2, 2
	setLink := func(link *messages.LinkSettings) {
		change := &messages.LinkChange{Change: &messages.LinkChange_Add{Add: link}}
		wantEqual(t, west.step(&messages.LinkStep{Step: &messages.LinkStep_Change{Change: change}}), messages.Code_OK)
	}
	setLink(&messages.LinkSettings{Site: "east", Receive: []string{"t"}})
	east.write(start, in("t", brief("k", minute)))
	east.ship(west, everything)
	west.doChores(start + 60*minute)
	wantEqual(t, west.value("k") != "absent", true)
	setLink(&messages.LinkSettings{Site: "east", Trees: []string{"t"}})
	west.doChores(start + 60*minute + 2*lookAheadNanos)
	wantEqual(t, west.value("k"), "absent")
}
