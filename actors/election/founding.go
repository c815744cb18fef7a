package election

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// foundingIndex is the entry that a founding record stands for. No log holds it,
// so whoever joins later always starts from a snapshot.
const foundingIndex = 1

// listenHeartbeats is how long founders listen for a running site before they found one.
const listenHeartbeats = 2

// founder is another empty founder, as last heard.
type founder struct {
	id      uint64
	beat    *messages.Heartbeat
	heardAt time.Time
}

// Founding returns the state that a founder starts from, or nil if the roster is
// not a founding record.
func Founding(roster *messages.Membership) *messages.StateMeta {
	if roster.Index != foundingIndex {
		return nil
	}
	return &messages.StateMeta{Applied: &messages.EntryID{Index: foundingIndex, Term: 1}, Membership: roster}
}

// asFounded reports whether a site's members are still those of its founding record.
func asFounded(roster *messages.Membership) bool {
	return roster.Index == foundingIndex || roster.AsFounded
}

func (l *Lobby) mayFound() bool { return l.cfg.IsFounder() && l.Former == nil }

func (l *Lobby) meetApplicant(id uint64, beat *messages.Heartbeat) {
	theirs := beat.Application.Founders
	if !l.mayFound() || len(theirs) == 0 {
		return
	}
	if known, ok := l.founders[beat.Name]; !beat.Answer && (!ok || known.id != id) {
		l.greet(beat.Address, true)
	}
	ours := l.application().Founders
	switch {
	case beat.Name == l.cfg.Name:
		l.stop("two founders are named %s: this node and the one at %q", l.cfg.Name, beat.Address)
	case !slices.Contains(ours, beat.Name) && !beat.Answer:
		// Our answer shows it the disagreement; we were not calling on it.
	case !slices.Equal(ours, theirs):
		l.stop("the founders disagree: %s lists %q, but %q lists %q; give all the same --founders", l.cfg.Name, ours, beat.Name, theirs)
	case beat.Site != l.Site:
		l.stop("the founders disagree: %s names the site %q, but %s names it %q; give all the same --site", l.cfg.Name, l.Site, beat.Name, beat.Site)
	default:
		l.notices.withdraw(beat.Address)
		l.founders[beat.Name] = founder{id, beat, l.now}
	}
}

// foundingIsDue holds back founders that may be wiped members of a site that has
// grown since: they listen for it first, and join it if it calls.
func (l *Lobby) foundingIsDue() bool {
	listened := len(l.cfg.Founders) == 1 || l.now.Sub(l.since) >= listenHeartbeats*l.cfg.Heartbeat
	return l.mayFound() && len(l.missingFounders()) == 0 && listened && !l.siteIsNear()
}

func (l *Lobby) missingFounders() []string {
	var missing []string
	for name := range l.cfg.Founders {
		if f, ok := l.founders[name]; name != l.cfg.Name && (!ok || l.now.Sub(f.heardAt) >= l.cfg.Timeout) {
			missing = append(missing, name)
		}
	}
	return missing
}

// found writes the founding record. It depends only on who the founders are, so
// each that gets this far writes the same one, and none needs to coordinate. That
// holds for the level too, since an empty directory keeps its format or changes its id.
func (l *Lobby) found() {
	self := l.cfg.heartbeat(l.now)
	self.Application = l.application()
	l.founders[l.cfg.Name] = founder{id: l.cfg.ID, beat: self}

	roster := &messages.Membership{Site: l.Site, Index: foundingIndex}
	digest, level := sha256.New(), messages.MaxLevel
	for _, name := range slices.Sorted(maps.Keys(l.founders)) {
		f := l.founders[name]
		wish := f.beat.Application
		roster.Members = append(roster.Members, &messages.Member{
			Id: f.id, Name: name, Address: f.beat.Address, Witness: wish.Witness, WantsVote: wish.WantsVote,
			Voter: wish.WantsVote && (!wish.Witness || countMembers(roster, isVotingWitness) == 0),
		})
		if len(wish.Backup) > 0 {
			if len(roster.Backup) > 0 && !bytes.Equal(roster.Backup, wish.Backup) {
				l.stop("the founders disagree: they were given different backups to restore from; with an archive, give each the same --restore-at")
				return
			}
			roster.Backup = wish.Backup
		}
		fmt.Fprintf(digest, "%s=%d,", name, f.id)
		level = min(level, messages.Level(wish.Format))
	}
	roster.Level = messages.LevelField(level)
	// Directory ids are random, so these are too. Neither may be 0.
	sum := digest.Sum(nil)
	roster.SiteId, roster.Incarnation = binary.BigEndian.Uint64(sum)|1, binary.BigEndian.Uint64(sum[8:])|1

	switch {
	case countMembers(roster, isDataVoter) == 0:
		l.stop("no founder has the role data: a site needs a node that holds a copy and votes; check --founders, or give --join")
	case Voters(roster) > rules.MaxVoters:
		l.stop("%d founders would vote, and the limit is %d voters", Voters(roster), rules.MaxVoters)
	case len(roster.Members) > maxMembers:
		l.stop("there are %d founders, and the limit is %d members", len(roster.Members), maxMembers)
	default:
		l.halt(&messages.Halt{Kind: messages.Halt_ADMITTED, Roster: roster})
	}
}
