package state

import (
	"bytes"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Some rows hold values that have been deleted or replaced. A snapshot has them all, since every
// node must. A backup has none, and its meta and its trees' rows are changed to match.
var (
	// No entry's effect on a tree depends on these.
	unneededSpaces = []byte{spaceDictionaries, spaceConflicts, spaceDigests, spaceFeed}
	// These decide what later entries do, and a restored site applies none of the old one's.
	replaySpaces = []byte{spaceLanes, spaceIdempotency, spacePrepared, spaceJournal}
)

// Backup captures the state without any value that it no longer shows. It has no history tree's
// past either, since a restore compacts all of that.
func (s *State) Backup() (*Dump, error) {
	dump, err := s.store.Dump()
	if err != nil {
		return nil, err
	}
	meta := withoutUnneeded(dump.Meta())
	// A batch that may have been applied already is then told so, and is not applied again.
	meta.ForgottenThrough = meta.Clock
	dump.MakeBackup(store.Excerpt{Meta: meta, Omits: isLeftOut, Edit: withoutPast})
	return dump, nil
}

// Base is a backup on which the later entries have the effect that they had here.
func (s *State) Base() (*Dump, error) {
	dump, err := s.store.Dump()
	if err == nil {
		dump.MakeBackup(store.Excerpt{
			Meta:  withoutUnneeded(dump.Meta()),
			Omits: func(_, key []byte) bool { return slices.Contains(unneededSpaces, key[0]) },
			Edit:  func(_, row []byte) ([]byte, bool, error) { return row, true, nil },
		})
	}
	return dump, err
}

// withoutUnneeded returns a copy of the meta in which the whole feed has been trimmed.
func withoutUnneeded(meta *messages.StateMeta) *messages.StateMeta {
	meta = proto.CloneOf(meta)
	meta.FeedGeneration, meta.FeedSizes = meta.FeedGeneration+uint64(len(meta.FeedSizes)), nil
	meta.Check, meta.BackedUp = nil, 0
	return meta
}

func isLeftOut(previous, key []byte) bool {
	if key[0] == spaceVersions {
		return areVersionsOfOneKey(previous, key) // A key's latest comes first.
	}
	return slices.Contains(unneededSpaces, key[0]) || slices.Contains(replaySpaces, key[0])
}

func areVersionsOfOneKey(a, b []byte) bool {
	return len(a) == len(b) && len(a) > momentBytes && bytes.Equal(a[:len(a)-momentBytes], b[:len(b)-momentBytes])
}

func withoutPast(key, row []byte) (_ []byte, keep bool, err error) {
	if key[0] != spaceTrees {
		return row, key[0] != spaceVersions || len(row) > 0, nil // An empty version is a delete.
	}
	var t messages.StoredTree
	if err := t.UnmarshalVTUnsafe(row); err != nil {
		return nil, false, store.Malformed(err)
	}
	for _, p := range t.Pairings {
		p.Prepared, p.PreparedBytes = 0, 0
	}
	if h := t.History; h != nil {
		t.History = &messages.StoredHistory{Active: h.Active, Importing: h.Importing, Keys: h.Keys, Bytes: h.Bytes, Revisions: onlyRevision(h.Revisions.GetLatest())}
	}
	row, err = t.MarshalVT()
	return row, true, err
}

// VerifyTree is Verify, and also passes on one tree's keys in order, each as a copy. It returns no
// tree if the dump lists none of that name.
func VerifyTree(r io.Reader, name string, visit func(*messages.KeyValue)) (Summary, *messages.TreeInfo, error) {
	var totals Totals
	tree := dumpedTree{name: name, visit: visit}
	summary, err := store.Verify(r, func(key, row []byte) bool { return totals.count(key, row) && tree.take(key, row) })
	return Summary{summary, totals}, tree.info, err
}

// dumpedTree picks a tree out of a dump, whose rows of trees come before any tree's keys.
type dumpedTree struct {
	name  string
	visit func(*messages.KeyValue)
	info  *messages.TreeInfo
	// prefix begins the keys of its rows, and previous is the last of those.
	prefix, previous []byte
}

// take is a store.RowCheck.
func (d *dumpedTree) take(key, row []byte) bool {
	if key[0] == spaceTrees && string(key[1:]) == d.name {
		return d.begin(row)
	}
	suffix, isOurs := bytes.CutPrefix(key, d.prefix)
	if d.info == nil || !isOurs {
		return true
	}
	var (
		found *messages.KeyValue
		err   error
	)
	if d.info.Mode != history {
		found, err = modeOf(d.info.Mode).read(suffix, row)
	} else if len(row) > 0 && !areVersionsOfOneKey(d.previous, key) {
		userKey, _ := splitEscaped(suffix)
		found, err = decodeVersion(userKey, 0, row)
	}
	if d.previous = append(d.previous[:0], key...); found != nil && err == nil {
		d.info.Keys++
		d.info.Bytes += userBytes(found)
		d.visit(found)
	}
	return err == nil
}

func (d *dumpedTree) begin(row []byte) bool {
	t := new(messages.StoredTree)
	if err := t.UnmarshalVTUnsafe(row); err != nil || t.Dropped {
		return err == nil
	}
	d.info = &messages.TreeInfo{Name: d.name, Mode: modeShown(t)}
	if d.prefix = appendRowKey(nil, d.name, t.Mode, nil); isHistory(t) {
		d.prefix = versionPrefix(nil, d.name)
	}
	return true
}
