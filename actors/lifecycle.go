package actors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// A node goes through lives. An empty node spends its first in the lobby, until it
// founds a site or is admitted to one, and its next as a member. A member whose
// directory is damaged returns to the lobby, sets the directory aside once a live
// primary makes that safe, and applies again under a new id. Each life has fresh
// machines, so no rule has to handle those changes.

// Directory is a node's data directory. The lifecycle decides, and this does the I/O.
type Directory interface {
	// Identity returns the directory's label, and Relabel replaces it durably.
	Identity() *messages.Identity
	Relabel(*messages.Identity) error
	// Fill replaces whatever log and state there are with those of a new member.
	Fill(Enrolment) error
	// Open opens a member's log and state. Damage is rules.ErrCorrupt.
	Open() (*Storage, error)
	// SetAside gives up the log and the state, and with them the directory's id.
	SetAside(reason string) error
}

// Enrolment is what a new member starts from.
type Enrolment struct {
	Roster *messages.Membership
	// Founding is nil on a node that must wait to be seeded.
	Founding *messages.StateMeta
	// Restore says that the rows come from the node's backup.
	Restore bool
}

// Halted is the cause of a life that its own rules ended.
type Halted struct{ *messages.Halt }

func (h Halted) Error() string { return cmp.Or(h.Reason, "the node is starting") }

// LivesOn reports whether another life follows one that ended for this cause.
func LivesOn(cause error) bool {
	halt, halted := errors.AsType[Halted](cause)
	return errors.Is(cause, rules.ErrCorrupt) || (halted && halt.Kind != messages.Halt_STOP)
}

// BeginLife assembles the life that a directory calls for. ended is why the last
// one did, or nil as the process starts. The last life's storage must be closed.
// boot is random. An error stops the node.
func (s *Settings) BeginLife(dir Directory, ended error, boot uint64, clock func() time.Time) (*Life, error) {
	if err := s.settle(dir, ended); err != nil {
		return nil, err
	}
	label := dir.Identity()
	if err := s.mayRunOn(label); err != nil {
		return nil, err
	}
	config := s.Rules
	config.ID, config.Boot, config.Format = label.Id, boot|1, label.FormatVersion

	var damage error
	if errors.Is(ended, rules.ErrCorrupt) {
		damage = ended
	} else if election.Listed(label.Membership, label.Id) != nil {
		life, err := s.memberLife(dir, config, clock)
		if !errors.Is(err, rules.ErrCorrupt) {
			return life, err
		}
		damage = err
	}
	applicant, err := s.applicant(label, damage)
	if err != nil {
		return nil, err
	}
	return s.assemble(config, label.Membership, election.NewLobby(clock(), config, applicant), nil), nil
}

// settle does to the directory what the end of a life asks for.
func (s *Settings) settle(dir Directory, ended error) error {
	halt, halted := errors.AsType[Halted](ended)
	switch {
	case ended != nil && !LivesOn(ended):
		return ended
	case !halted:
		return nil
	case halt.Kind == messages.Halt_ADMITTED:
		return s.enrol(dir, halt.Roster)
	}
	if err := dir.SetAside(halt.Reason); err != nil {
		return fmt.Errorf("%s; setting the directory aside failed: %w", halt.Reason, err)
	}
	return nil
}

func (s *Settings) mayRunOn(label *messages.Identity) error {
	switch roster := label.Membership; {
	case roster == nil:
		return nil
	case s.Site != "" && s.Site != roster.Site:
		return fmt.Errorf("the directory belongs to site %q, not %q: to rename a site, restore its backup into a new one", roster.Site, s.Site)
	default:
		return s.Rules.CheckLevel(roster.Level)
	}
}

// enrol makes an empty directory that of a member. The label is written last, so
// a crash before then leaves the node empty.
func (s *Settings) enrol(dir Directory, roster *messages.Membership) error {
	if s.Site != "" && s.Site != roster.Site {
		return fmt.Errorf("the site is %q, not %q", roster.Site, s.Site)
	}
	start, level := Enrolment{Roster: roster, Founding: election.Founding(roster)}, messages.Level(roster.Level)
	if len(roster.Backup) > 0 && !s.Rules.Witness {
		start.Restore = start.Founding != nil && bytes.Equal(roster.Backup, s.FoundFrom.Checksum)
		if !start.Restore {
			// With no state it cannot be elected, and a founder that has the backup seeds it.
			start.Founding = nil
		}
	}
	if start.Restore && s.FoundFrom.Format > level {
		return fmt.Errorf("the backup has format %d, but some founder holds the site at level %d: "+
			"empty every founder's directory, and start them all on this release, with no --max-level", s.FoundFrom.Format, level)
	}
	if err := dir.Fill(start); err != nil {
		return err
	}
	label := proto.CloneOf(dir.Identity())
	label.Membership, label.FormatVersion = roster, level
	return dir.Relabel(label)
}

// MayFound reports whether a node with this label is one of a new site's founders.
func (s *Settings) MayFound(label *messages.Identity) bool {
	return s.Rules.IsFounder() && label.Membership == nil
}

func (s *Settings) applicant(label *messages.Identity, damage error) (election.Applicant, error) {
	former := label.Membership
	applicant := election.Applicant{Site: cmp.Or(former.GetSite(), s.Site), WantsVote: s.WantsVote, Backup: s.FoundFrom.Checksum, Former: former}
	if s.MayFound(label) {
		applicant.Site = cmp.Or(applicant.Site, "default")
	}
	if damage == nil {
		return applicant, nil
	}
	applicant.Damage = damage.Error()
	for _, m := range former.GetMembers() {
		// The label may be a roster behind, and miss a vote that was given just before the damage.
		if m.Id != label.Id && (m.Voter || m.WantsVote) && !m.Witness {
			return applicant, nil
		}
	}
	return applicant, fmt.Errorf("%s; no other voter has a copy, so the directory is left as it is: restore a backup into an empty one", applicant.Damage)
}

func (s *Settings) memberLife(dir Directory, config election.Config, clock func() time.Time) (life *Life, err error) {
	storage, err := dir.Open()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, storage.Close())
		}
	}()
	stored, err := Recover(storage.Log, storage.State.Meta())
	if err != nil {
		return nil, err
	}
	roster := dir.Identity().Membership
	if applied := stored.Meta.Membership; applied != nil && applied.SiteId != roster.SiteId {
		return nil, errors.New("a forced recovery of this directory was cut short: run it again")
	}
	if config.Address == "" && len(roster.Members) > 1 {
		return nil, fmt.Errorf("%s is one of %d members of site %q, so it needs a peer address to listen on", config.Name, len(roster.Members), roster.Site)
	}
	stored.Roster, stored.Torn = roster, storage.LogWasTorn
	core, err := election.NewCore(clock(), config, stored, storage.Log)
	if err != nil {
		return nil, err
	}
	return s.assemble(config, roster, core, storage), nil
}

// Recover returns what is on disk, once the log and the state are found to fit.
func Recover(log Log, meta *messages.StateMeta) (election.Stored, error) {
	stored, restarts, err := Reconcile(log, meta)
	if restarts {
		err = log.Append(stored.Base, nil, stored.Hard)
	}
	return stored, err
}

// Reconcile is Recover, but writes nothing. It reports whether the log must start afresh.
func Reconcile(log RecoveredLog, meta *messages.StateMeta) (stored election.Stored, restarts bool, err error) {
	stored.Meta = meta
	stored.Hard, stored.Base, stored.TermStarts, stored.Last = log.Recovered()
	switch applied := meta.Applied; {
	case stored.Continuous():
		return stored, false, nil
	case applied.Index == meta.Installed && applied.Index > stored.Base.GetIndex():
		// The state was replaced whole, and the log has yet to follow.
		stored.Base, stored.TermStarts, stored.Last = applied, nil, applied.Index
		return stored, true, nil
	default:
		return stored, false, fmt.Errorf("%w: the state is at entry %d, but the log holds %d to %d",
			rules.ErrCorrupt, applied.Index, stored.Base.GetIndex()+1, stored.Last)
	}
}

// KeepRoster puts a roster that the election actor has announced on the label.
func KeepRoster(dir Directory, roster *messages.Membership) error {
	label := proto.CloneOf(dir.Identity())
	// A label that does not list the node would have it apply to join again.
	if election.Listed(roster, label.Id) == nil || roster.Index <= label.Membership.GetIndex() {
		return nil
	}
	label.Membership, label.FormatVersion = roster, max(label.FormatVersion, roster.Level)
	return dir.Relabel(label)
}

// KeepStamp carries out a Stamp. The host then tells it to the election actor.
func KeepStamp(dir Directory, stamp *messages.Stamp) error {
	label := proto.CloneOf(dir.Identity())
	label.FormatVersion = max(stamp.Format, label.Membership.GetLevel())
	return dir.Relabel(label)
}
