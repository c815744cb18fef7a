package state

import (
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func (s *subject) conflicts(query *messages.ConflictQuery) []*messages.Conflict {
	found, err := s.Lookup(&messages.LookupRequest{Conflicts: query})
	check(s.t, err)
	return found.Conflicts
}

// overwrite has west write some keys, and east then write them too, before it has west's.
func overwrite(east, west *subject, keys, valueBytes int, stamp uint64) {
	theirs, ours := in("t"), in("t")
	for i := range keys {
		key := string(appendNumberedPrefix(nil, 'k', stamp+uint64(i)))
		theirs.Ops, ours.Ops = append(theirs.Ops, &messages.Op{Key: []byte(key), Value: make([]byte, valueBytes)}), append(ours.Ops, put(key, ""))
	}
	west.write(stamp, theirs)
	east.write(stamp+1, ours)
	if code := east.receive(west, west.shipment(east, keys+1)); code != messages.Code_OK {
		east.t.Fatal(code)
	}
}

func TestConflictsAreBoundedInNumberSizeAndAge(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large, and has one goroutine")
	}
	east, west := linkedPair(t)
	east.level, west.level = 2, 2
	all := &messages.ConflictQuery{Limit: 2 * maxConflicts}
	overwrite(east, west, maxConflicts+5, 1, start+minute)
	if found := east.conflicts(all); len(found) != maxConflicts || found[0].Id != maxConflicts+5 {
		t.Fatalf("%d conflicts are kept", len(found))
	}
	if found := east.conflicts(&messages.ConflictQuery{Limit: 1, Within: []string{"other"}}); len(found) > 0 {
		t.Errorf("another tree's token sees %v", found)
	}

	for i := range uint64(17) {
		overwrite(east, west, 4, 1<<20, start+2*minute+10*i)
	}
	east.reseed()
	kept := 0
	for page := east.conflicts(all); len(page) > 0; page = east.conflicts(all) {
		if kept, all.Before = kept+len(page), page[len(page)-1].Id; len(page) > 4 {
			t.Fatalf("a page has %d MiB", len(page))
		}
	}
	if kept != 63 {
		t.Errorf("%d conflicts of a little over 1 MiB are kept", kept)
	}

	east.doChores(start + tombstoneAge)
	if all.Before = 0; len(east.conflicts(all)) > 0 || east.Meta().OldestCollectable != 0 {
		t.Error("conflicts outlast their age")
	}
}
