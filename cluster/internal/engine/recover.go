package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/raftlog"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	recoveryReadBytes = 4 << 20
	// Recovery trims nothing, so this only sizes the segment that it writes.
	recoveryLogBytes   = 8 << 20
	recoveryCacheBytes = 64 << 20
)

// Holdings is what a stopped member has.
type Holdings struct {
	Name   string
	Roster *messages.Membership
	ID     uint64
	// Clock is the time of the latest write, in nanoseconds since 1970.
	Clock  uint64
	Writes uint64
	// level is the highest that it has stored anything of. Its stamp may be ahead of that.
	level uint32
}

// Recover makes a stopped data node the only member of a new site, if confirm
// agrees. It keeps the whole log, committed or not: any entry there may have
// been acknowledged by a primary that is gone.
func Recover(fs vfs.FS, path string, confirm func(Holdings) error) (err error) {
	dir, err := datadir.OpenExisting(fs, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	if dir.Identity().Witness {
		return fmt.Errorf("%s is a witness's directory, and holds no data: recover from a data node's", path)
	}
	holdings, err := inspect(fs, dir)
	if errors.Is(err, errNoCopy) {
		return fmt.Errorf("%s has no copy of a site's data: recover from another data node's directory", path)
	} else if err != nil {
		return err
	}
	if err := confirm(holdings); err != nil {
		return err
	}
	if err := dir.CheckOwner(); err != nil {
		return err
	}
	return rebuild(fs, dir, holdings.level)
}

var errNoCopy = errors.New("the directory has no copy of the data")

// inspect changes no file.
func inspect(fs vfs.FS, dir *datadir.Dir) (_ Holdings, err error) {
	identity := dir.Identity()
	if election.Listed(identity.Membership, identity.Id) == nil {
		return Holdings{}, errNoCopy
	}
	if err := dir.CheckFilled(); err != nil {
		return Holdings{}, err
	}
	log, err := raftlog.Inspect(fs, dir.LogPath())
	if err != nil {
		return Holdings{}, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	meta, err := store.ReadMeta(fs, dir.StatePath())
	if err != nil {
		return Holdings{}, err
	}
	stored, _, err := actors.Reconcile(log, meta)
	if err != nil {
		return Holdings{}, err
	}
	if meta.Membership == nil {
		return Holdings{}, errNoCopy
	}
	holdings := Holdings{Name: identity.Name, ID: identity.Id, Roster: identity.Membership, Clock: meta.Clock, Writes: meta.Writes}
	holdings.level = messages.Level(max(identity.Membership.Level, meta.Membership.Level))
	err = eachUnapplied(log, stored, holdings.count)
	return holdings, err
}

// rebuild applies the whole log, and makes the outcome the state of a new site.
func rebuild(fs vfs.FS, dir *datadir.Dir, level uint32) (err error) {
	e := &Engine{dir: dir, Settings: Settings{FS: fs, CacheBytes: recoveryCacheBytes, Metrics: metrics.New()}}
	e.Rules.LogBytes = recoveryLogBytes
	s, err := e.openStorage(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	stored, err := actors.Recover(s, s.Meta())
	if err != nil {
		return err
	}

	identity := dir.Identity()
	self := election.Listed(identity.Membership, identity.Id)
	roster := &messages.Membership{
		SiteId: rand.Uint64() | 1, Incarnation: rand.Uint64() | 1, Site: identity.Membership.Site,
		Level:   messages.LevelField(level),
		Index:   max(stored.Last, identity.Membership.Index) + 1,
		Members: []*messages.Member{{Id: self.Id, Name: self.Name, Address: self.Address, Voter: true, WantsVote: true}},
	}
	// The label goes first. From then on the node cannot rejoin its old site with
	// uncommitted entries applied, and after a crash it asks to be recovered again.
	label := proto.CloneOf(identity)
	label.Membership = roster
	if err := dir.Relabel(label); err != nil {
		return err
	}
	err = eachUnapplied(s.log, stored, func(entries []*messages.Entry) error {
		_, err := s.State.Apply(entries, nil)
		return err
	})
	if err != nil {
		return err
	}
	meta := proto.CloneOf(s.Meta())
	meta.Membership = roster
	meta.Applied = &messages.EntryID{Index: roster.Index, Term: max(stored.Hard.Term, meta.Applied.Term) + 1}
	return s.Refound(meta)
}

func eachUnapplied(log *raftlog.Log, stored election.Stored, visit func([]*messages.Entry) error) error {
	for next := stored.Meta.Applied.Index + 1; next <= stored.Last; {
		entries, err := log.Read(next, stored.Last+1, recoveryReadBytes)
		if err == nil {
			err = visit(entries)
		}
		if err != nil {
			return err
		}
		next += uint64(len(entries))
	}
	return nil
}

func (h *Holdings) count(entries []*messages.Entry) error {
	for _, e := range entries {
		var proposal messages.Proposal
		if e.ChangesMembership {
			continue
		}
		if err := proposal.UnmarshalVTUnsafe(e.Data); err != nil {
			return fmt.Errorf("entry %d: %w", e.Index, err)
		}
		h.Clock, h.level = max(h.Clock, proposal.Stamp), max(h.level, proposal.Level)
		for _, batch := range proposal.Batches {
			h.Writes += uint64(len(batch.Writes))
		}
	}
	return nil
}
