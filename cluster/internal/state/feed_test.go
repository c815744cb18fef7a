package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func (s *subject) feedPage(tree string, after uint64) *messages.FeedPage {
	s.t.Helper()
	page, err := s.ReadFeed(tree, after, 1<<20)
	check(s.t, err)
	return page
}

// feed returns the records after a position, and checks that the rows have no gap.
func (s *subject) feed(tree string, after uint64) (records []*messages.Record) {
	s.t.Helper()
	for page := s.feedPage(tree, after); after != page.Head; page = s.feedPage(tree, after) {
		if page.Trimmed {
			s.t.Fatalf("the feed of %s does not go on from %d", tree, after)
		}
		for _, row := range page.Rows {
			if row.First > after+1 {
				s.t.Fatalf("position %d follows %d", row.First, after)
			}
			position := row.First
			for _, run := range row.Runs {
				for _, encoded := range run.Records {
					if position++; position > after+1 {
						r := new(messages.Record)
						check(s.t, codec.DecodeRecord(encoded, r))
						records, after = append(records, r), after+1
					}
				}
			}
		}
	}
	return records
}

// story tells a tree's feed in few words. A record of an atomic batch has a star.
func (s *subject) story(tree string, after uint64) string {
	s.t.Helper()
	var words []string
	for _, r := range s.feed(tree, after) {
		word := strings.TrimSuffix(fmt.Sprintf("%v:%s", r.Kind, r.Key), ":")
		if r.Prepared {
			word += "*"
		}
		words = append(words, strings.ToLower(word))
	}
	return strings.Join(words, " ")
}

func (s *subject) countRows(space byte) (rows, bytes int) {
	check(s.t, s.store.Read(func(v store.View) error {
		return v.Each(store.Prefixed([]byte{space}), func(key, row []byte) (bool, error) {
			rows, bytes = rows+1, bytes+len(key)+len(row)
			return true, nil
		})
	}))
	return rows, bytes
}

func TestAnEntryAddsOneFeedRowForEachTree(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start,
		in("t", put("a", "1")),
		in("u", put("x", "")),
		in("t", put("b", "overridden"), del("a"), put("b", "2")),
		in("t", &messages.Op{Key: []byte("refused"), IfPresent: true}),
		in("t", del("missing")),
		in("t", put("c", "3")),
	)
	rows, _ := s.countRows(spaceFeed)
	wantEqual(t, rows, 2)
	wantEqual(t, s.Changed().Trees, []string{"t", "u"})
	wantEqual(t, s.story("t", 0), "put:a delete:a* put:b* commit put:c")
	wantEqual(t, s.story("t", 4), "put:c")
	wantEqual(t, s.feed("u", 0), []*messages.Record{{Key: []byte("x"), Value: []byte{}, Time: start + 1, Origin: incarnation}})
	wantEqual(t, s.feedPage("t", 5), &messages.FeedPage{Incarnation: incarnation, First: 1, Head: 5})
	wantEqual(t, s.feedPage("t", 6).Trimmed, true)
	wantEqual(t, s.feedPage("unwritten", 0), &messages.FeedPage{Incarnation: incarnation})
}

func TestTheFeedKeepsItsBoundOverAllTrees(t *testing.T) {
	s, rng := open(t, vfs.NewMem()), newRNG(t)
	s.feedBytes = 64 << 10
	s.write(start, in("quiet", put("k", "")))
	for range 500 {
		write := noise(rng, 1, 1000)
		write.Tree = fmt.Sprint(rng.IntN(3))
		s.write(start, write)
		if _, bytes := s.countRows(spaceFeed); bytes > int(s.feedBytes) {
			t.Fatalf("the feed holds %d bytes", bytes)
		}
	}
	s.reseed()

	kept := 0
	for _, tree := range []string{"0", "1", "2"} {
		var oldest uint64
		for s.feedPage(tree, oldest).Trimmed {
			oldest++
		}
		kept += len(s.feed(tree, oldest))
	}
	if kept < 48 {
		t.Errorf("only %d writes of 1 kB can be read back", kept)
	}
	// Whoever has seen all of a quiet tree has missed nothing.
	wantEqual(t, s.feedPage("quiet", 0).Trimmed, true)
	s.write(start, in("quiet", del("k")))
	wantEqual(t, s.story("quiet", 1), "delete:k")
}

func TestTheFeedHasRoomForAWholeBatch(t *testing.T) {
	s, rng := open(t, vfs.NewMem()), newRNG(t)
	s.feedBytes = 4 << 10
	s.write(start, noise(rng, 100, 1000))
	s.doChores(start)
	wantEqual(t, len(s.feed("t", 0)), 101)
	s.write(start, noise(rng, 100, 1000))
	wantEqual(t, len(s.feed("t", 101)), 101)
	wantEqual(t, s.feedPage("t", 100).Trimmed, true)
}

func TestASnapshotIsOfOnePosition(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, in("t", put("a", "")), in("t", put("b1", "")), in("t", put("b2", "")), in("t", put("b3", "")), in("t", put("c", "")))
	snapshot, err := s.Snapshot("t", []byte("b"), []byte("b1"))
	check(t, err)
	defer snapshot.Close()
	s.write(start, in("t", del("b2")))

	records, last, err := snapshot.Next()
	check(t, err)
	if len(records) != 2 || string(records[0].Key) != "b2" || !slices.Equal(last, RowOf(records[1])) {
		t.Errorf("got %v, ending at %q", records, last)
	}
	wantEqual(t, s.story("t", snapshot.Position), "delete:b2")
}
