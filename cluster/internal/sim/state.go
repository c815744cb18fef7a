package sim

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// volatileState is an actors.State around a real store. When Pebble flushes is up to its
// goroutines, so a crash does not ask it: the store is built again from its base
// and as many of the later writes as the seed says were flushed.
type volatileState struct {
	*state.State
	node *node

	base   base
	writes []write
	// synced counts the writes that are sure to survive.
	synced int
	stages map[uint64]stage
}

// base is what the state was last replaced with.
type base struct {
	applied entryID
	meta    *messages.StateMeta
	dump    []byte
	// restored is set if the dump is a backup, and no snapshot.
	restored bool
}

// write is one atomic write of the applier's.
type write struct {
	entries []*messages.Entry
	after   *messages.StateMeta
}

type stage struct {
	*state.Staged
	dump []byte
}

func (s *volatileState) close() {
	if s.State != nil {
		check(s.Close())
		s.State = nil
	}
}

func (s *volatileState) appliedAfter(writes int) entryID {
	if writes == 0 {
		return s.base.applied
	}
	return idOf(s.writes[writes-1].after.Applied)
}

func (s *volatileState) applied() entryID { return s.appliedAfter(len(s.writes)) }

func (s *volatileState) Durable() uint64 { return s.appliedAfter(s.synced).index }

func (s *volatileState) StartSync() error {
	writes, base := len(s.writes), s.base.applied
	s.node.later(s.node.between(ms, 30*ms), func() {
		if s.base.applied == base {
			s.synced = max(s.synced, writes)
		}
	})
	return nil
}

func (s *volatileState) found(start actors.Enrolment) {
	founding := start.Founding
	s.base = base{applied: idOf(founding.Applied), meta: founding}
	if backup := s.node.backup.dump; start.Restore {
		s.base.dump, s.base.meta, s.base.restored = backup, must(state.Verify(bytes.NewReader(backup))).Meta, true
		s.base.meta.Applied, s.base.meta.Membership = founding.Applied, founding.Membership
	}
	// A rebuilt state does not say that it was installed here, so the log is told.
	s.node.disk.log.base = s.base.applied
	s.node.founded(founding.Membership)
}

// recover loses some of what was not synced.
func (s *volatileState) recover() {
	for _, staged := range s.stages {
		staged.Discard()
	}
	s.stages = map[uint64]stage{}
	if unsynced := len(s.writes) - s.synced; unsynced > 0 && s.node.chance(60) {
		s.node.Counts["unsynced state lost"]++
		s.writes = s.writes[:s.synced+s.node.random.IntN(unsynced)]
		s.close()
	}
	if s.synced = len(s.writes); s.State == nil {
		s.rebuild()
	}
}

func (s *volatileState) rebuild() {
	s.State = must(state.Open(state.Options{FS: vfs.NewMem(), Dir: "state", SeparateAll: true}))
	var entries []*messages.Entry
	meta := s.base.meta
	switch {
	case s.base.dump != nil:
		check(s.Install(must(s.Stage(bytes.NewReader(s.base.dump))), meta))
		if s.base.restored {
			check(s.Refound(meta))
		}
	case s.base.applied.index == 1:
		// The same state as installing a founding record gives, at less cost.
		entries = append(entries, &messages.Entry{Index: 1, Term: s.base.applied.term})
	case meta != nil:
		check(s.Install(nil, meta))
	}
	for _, w := range s.writes {
		entries, meta = append(entries, w.entries...), w.after
	}
	if len(entries) > 0 {
		must(s.State.Apply(entries, meta.Membership))
		if !sameMeta(s.Meta(), meta) {
			s.node.fail("%s applies its log again, and gets %v in place of %v", s.node.name, s.Meta(), meta)
		}
	}
}

func sameMeta(a, b *messages.StateMeta) bool {
	a = proto.CloneOf(a)
	a.Installed = b.Installed
	return proto.Equal(a, b)
}

func (s *volatileState) Apply(entries []*messages.Entry, membership *messages.Membership) ([]*messages.ProposalResult, error) {
	results := must(s.State.Apply(entries, membership))
	s.writes = append(s.writes, write{entries, s.Meta()})
	s.node.checkApplied(entries, results)
	return results, nil
}

func (s *volatileState) dump() []byte { return bytesOf(must(s.Dump())) }

func bytesOf(dump *state.Dump) []byte {
	defer dump.Close()
	var out bytes.Buffer
	check(dump.Stream(&out, dump.Level(), model.Once, nil))
	return out.Bytes()
}

func (s *volatileState) InstallStage(number uint64, meta *messages.StateMeta) error {
	staged := s.stages[number]
	delete(s.stages, number)
	s.node.Counts["snapshot installed"]++
	s.node.tell(s.node.name, "installs a snapshot through entry %v", idOf(meta.Applied))
	s.base, s.writes, s.synced = base{applied: idOf(meta.Applied), meta: meta, dump: staged.dump}, nil, 0
	s.node.checkStamp()
	s.node.ambush()
	return s.Install(staged.Staged, meta)
}

func (s *volatileState) DiscardStage(number uint64) {
	s.stages[number].Discard()
	delete(s.stages, number)
}

// rows returns a tree as a reader sees it, whatever its mode.
func (s *volatileState) rows(tree string) []*messages.KeyValue {
	cursor := must(s.Scan(&messages.KeyRange{Tree: tree, Mode: must(s.TreeState(tree, "", false)).Mode}))
	defer cursor.Close()
	var rows []*messages.KeyValue
	for page := must(cursor.Next()); len(page) > 0; page = must(cursor.Next()) {
		rows = append(rows, page...)
	}
	return rows
}

// source is a link.Source. The applier runs beside its readers in the product, so
// here it may take its turn between two reads of one step.
type source struct{ *volatileState }

func (s source) yield() {
	if applier := s.node.life.actors[rules.Applier]; len(applier.mailbox) > 0 && s.node.chance(30) {
		applier.work()
	}
}

func (s source) TreeState(tree, site string, withEmpty bool) (*messages.TreeState, error) {
	defer s.yield()
	return s.State.TreeState(tree, site, withEmpty)
}

func (s source) ReadFeed(tree string, after uint64, maxBytes int) (*messages.FeedPage, error) {
	defer s.yield()
	return s.State.ReadFeed(tree, after, min(maxBytes, cmp.Or(int(s.node.frameRecords)*100, maxBytes)))
}

func (source) DictionaryFor(string) (*codec.Dictionary, bool) { return nil, false }
