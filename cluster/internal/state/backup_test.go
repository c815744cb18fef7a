package state

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

func (s *subject) stream(take func() (*Dump, error), relay model.Relay, into *bytes.Buffer) []byte {
	s.t.Helper()
	dump, err := take()
	check(s.t, err)
	defer dump.Close()
	check(s.t, dump.Stream(into, messages.MaxLevel, relay, nil))
	return into.Bytes()
}

// rowsOf returns a dump's keys and rows as they are once it is decompressed.
func rowsOf(t *testing.T, dump []byte) string {
	var all strings.Builder
	_, err := store.Verify(bytes.NewReader(dump), func(key, row []byte) bool {
		fmt.Fprintf(&all, "%s %s\n", key, row)
		return true
	})
	check(t, err)
	return all.String()
}

func inHistory(ops ...*messages.Op) *messages.Write {
	return &messages.Write{Tree: "past", Mode: history, Ops: ops}
}

func TestABackupHoldsNoOldValueAndASnapshotHoldsThemAll(t *testing.T) {
	east, west := linkedPair(t)
	east.level, west.level = 2, 2
	east.write(start, in("t", put("contested", "old: lost a conflict")))
	west.write(start+1, in("t", put("contested", "won")))
	east.ship(west, everything)
	east.write(start+2, in("t", put("a", "old: half received"), put("b", "the other half")))
	east.ship(west, 1)
	wantEqual(t, west.step(&messages.LinkStep{Step: &messages.LinkStep_Dictionary{Dictionary: &messages.StoredDictionary{Id: 9, Data: []byte("old: trained on")}}}), messages.Code_OK)
	expiring, retried := put("brief", "old: expired"), in("t", put("deleted", "old: deleted"))
	expiring.Ttl, retried.IdempotencyKey = 1, []byte("old: an idempotency key")
	west.write(start+3, retried, in("t", del("deleted")), in("t", expiring),
		&messages.Write{Tree: "r", Mode: register, Ops: []*messages.Op{put("k", "old: in a register")}},
		&messages.Write{Tree: "r", Mode: register, Ops: []*messages.Op{put("k", "new")}},
		inHistory(put("k", "old: a revision"), put("old: a key of the past", "")), inHistory(put("k", "present"), del("old: a key of the past")))
	west.doChores(start + minute)

	whole, backup := rowsOf(t, west.dump()), west.stream(west.Backup, model.Once, new(bytes.Buffer))
	for _, old := range []string{"lost a conflict", "half received", "trained on", "expired", "deleted", "an idempotency key", "in a register", "a revision", "a key of the past"} {
		if !strings.Contains(whole, "old: "+old) {
			t.Errorf("the snapshot lacks %q", old)
		}
	}
	if _, old, found := strings.Cut(rowsOf(t, backup), "old: "); found {
		t.Errorf("the backup has %.20q", old)
	}

	restored := open(t, vfs.NewMem())
	check(t, restored.installDump(backup))
	restored.level = 2
	wantEqual(t, restored.contents(lww), "contested=won")
	var past []string
	_, tree, err := VerifyTree(bytes.NewReader(backup), "past", func(found *messages.KeyValue) { past = append(past, fmt.Sprintf("%s=%s", found.Key, found.Value)) })
	check(t, err)
	wantEqual(t, fmt.Sprint(past, tree.Keys), "[k=present] 1")
	page, err := restored.ReadFeed("t", 0, 1)
	check(t, err)
	wantEqual(t, page.Trimmed, true)
	// The backup has the batch, and no row to say so.
	_, code := restored.send(start+minute, &messages.Batch{Lane: 1000, Sequence: west.sequence, After: start + 2, Writes: []*messages.Write{retried}})
	wantEqual(t, code, messages.Code_FORGOTTEN)
}

func TestAPageOfABackupIsTheSameWhenItIsReadAgain(t *testing.T) {
	s := openHistory(t)
	for i := range 12 {
		s.write(start, inHistory(put(fmt.Sprint(i/3), strings.Repeat(fmt.Sprint(i%10), 300<<10))))
	}
	var out bytes.Buffer
	twice := s.stream(s.Backup, func(_ model.PageKind, pass func() error) error {
		length := out.Len()
		check(t, pass())
		out.Truncate(length)
		return pass()
	}, &out)
	if once := s.stream(s.Backup, model.Once, new(bytes.Buffer)); !bytes.Equal(once, twice) || len(once) > 100<<10 {
		t.Errorf("the backup has %d bytes, and %d with each page read twice", len(once), len(twice))
	}
}

func TestABaseAndTheEntriesAfterItGiveTheSameTrees(t *testing.T) {
	rng := newRNG(t)
	log := randomLog(t, rng, 300)
	cut := 1 + rng.IntN(len(log)-1)
	original, replayed := open(t, vfs.NewMem()), open(t, vfs.NewMem())
	_, err := original.Apply(log[:cut], roster)
	check(t, err)
	check(t, replayed.installDump(original.stream(original.Base, model.Once, new(bytes.Buffer))))
	var rows []string
	for _, s := range []*subject{original, replayed} {
		_, err := s.Apply(log[cut:], nil)
		check(t, err)
		var kept strings.Builder
		_, err = store.Verify(bytes.NewReader(s.stream(s.Base, model.Once, new(bytes.Buffer))), func(key, row []byte) bool {
			// A tree's own row says where its feed is kept.
			if key[0] != spaceTrees {
				fmt.Fprintf(&kept, "%q %q\n", key, row)
			}
			return true
		})
		check(t, err)
		rows = append(rows, kept.String())
	}
	wantEqual(t, rows[1], rows[0])
}

func TestACheckSeesTheStateOfItsOrderAndItsVerdictIsBounded(t *testing.T) {
	s := openHistory(t)
	upkeep := func(step *messages.Upkeep) *messages.Batch { return &messages.Batch{Upkeep: step} }
	order := upkeep(&messages.Upkeep{Step: &messages.Upkeep_Check{Check: &messages.CheckOrder{Members: []uint64{1, 2}}}})
	var digests *messages.TreeDigests
	s.OnCheck(func(dump *Dump) {
		defer dump.Close()
		var err error
		digests, _, err = Digest(dump, func(int) error { return nil })
		check(t, err)
	})
	var entries []*messages.Entry
	for _, batch := range []*messages.Batch{s.nextBatch(in("before", put("k", ""))), order, s.nextBatch(in("after", put("k", "")))} {
		entries = append(entries, entryOf(t, s.Meta().Applied.Index+uint64(len(entries))+1, &messages.Proposal{Stamp: start, Level: 2, Batches: []*messages.Batch{batch}}))
	}
	_, err := s.Apply(entries, roster)
	check(t, err)
	wantEqual(t, digests.Trees[len(digests.Trees)-1].Tree+fmt.Sprint(len(digests.Trees)), "before2")

	for member := range uint64(2 * maxFindings) {
		own := &messages.TreeDigests{Trees: []*messages.TreeDigest{{Tree: fmt.Sprint("tree", member), Digest: 1}}}
		s.send(start, upkeep(&messages.Upkeep{Step: &messages.Upkeep_Report{Report: &messages.CheckReport{Finding: &messages.CopyFinding{Member: member, Check: 1, Digest: member + 1}, Digests: own}}}))
	}
	wantEqual(t, []int{len(s.Meta().Check.Findings), len(s.Meta().Check.Differing)}, []int{maxFindings, maxDiffering})
	s.send(start, order)
	wantEqual(t, len(s.Meta().Check.Differing), maxDiffering)
}
