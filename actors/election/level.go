package election

import (
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// An older release replays its own log with no handshake, so only a directory's
// stamp can keep it from entries that it would misread. A site therefore rises in
// three steps. The primary asks, once every member supports the level. Each member
// stamps its directory, and then consents. The primary puts the level in the roster.
//
// A primary that stops asking, as when a member has gone back to an older release,
// voids all consent, and members take their stamps back.

// levels is a member's part in that.
type levels struct {
	// site is the highest that any member is known to have applied.
	site uint32
	// stamp is the directory's format, and stamping is set while that is changing.
	stamp    uint32
	stamping bool
	// word is the latest that a primary has addressed to this boot.
	word word
}

// word is a primary's request for consent, or its withdrawal.
type word struct {
	term, round uint64
	// raiseTo is 0 while the primary does not ask.
	raiseTo uint32
}

// CheckLevel refuses a site whose level is beyond this node.
func (c *Config) CheckLevel(level uint32) error {
	switch {
	case level > messages.MaxLevel:
		return fmt.Errorf("the site is at level %d, and this release supports up to %d: run a newer release", level, messages.MaxLevel)
	case level > c.MaxLevel:
		return fmt.Errorf("the site is at level %d, and never goes back: start %s without --max-level %d", level, c.Name, c.MaxLevel)
	}
	return nil
}

// learnLevel takes a level that some member has applied.
func (c *Core) learnLevel(level uint32) {
	if level = messages.Level(level); level > c.levels.site {
		c.levels.site, c.heartbeatNow = level, true
	}
}

// level is the one to take requests at. A primary goes by its own log.
func (c *Core) level() uint32 {
	if c.serving() {
		return messages.Level(c.agreed.Level)
	}
	return c.levels.site
}

// mayStore reports whether the directory is stamped for all that the site may send.
func (c *Core) mayStore() bool { return c.levels.stamp >= c.levels.site }

// hearWord takes a primary's word, unless a later one has overtaken it.
func (c *Core) hearWord(w word) {
	if old := c.levels.word; w.term > old.term || (w.term == old.term && w.round > old.round) {
		c.levels.word = w
	}
}

// tendStamp brings the directory's stamp into line with the primary's word.
func (c *Core) tendStamp() {
	l := &c.levels
	if err := c.cfg.CheckLevel(l.site); err != nil {
		c.halt(messages.Halt_STOP, "%v", err)
		return
	}
	// The primary has found this boot caught up, so it no longer counts on what an
	// earlier boot consented to, and this log holds no raise of an earlier term.
	if lead := c.servingPeer(); lead != nil && lead.beat.Verdict.ReadyBoot == c.cfg.Boot {
		c.hearWord(word{c.term, lead.beat.Verdict.Round, lead.beat.Verdict.RaiseTo})
	}
	wanted := max(l.stamp, l.site)
	if l.word.term != 0 && l.word.raiseTo <= c.cfg.MaxLevel {
		wanted = max(l.word.raiseTo, l.site)
	}
	if wanted != l.stamp && !l.stamping {
		// Until the host answers, only the lower of the two is certain.
		l.stamp, l.stamping = min(l.stamp, wanted), true
		c.out.Tell(rules.Host, &messages.Stamp{Format: wanted})
	}
}

func (c *Core) stamped(m *messages.Stamp) {
	c.levels.stamp, c.levels.stamping, c.heartbeatNow = m.Format, false, true
}

// consent returns the round of this term that the node agrees to, or 0.
func (c *Core) consent() uint64 {
	l := &c.levels
	if l.word.term != c.term || l.word.raiseTo == 0 || l.word.raiseTo > min(l.stamp, c.cfg.MaxLevel) || l.stamping {
		return 0
	}
	return l.word.round
}

// reachableLevel is the highest that every member supports, if all are present
// and caught up. Otherwise it is the site's own.
func (c *Core) reachableLevel() uint32 {
	level := c.cfg.MaxLevel
	for _, p := range c.peers {
		if !p.ready {
			return c.level()
		}
		level = min(level, messages.Level(p.beat.GetMaxLevel()))
	}
	return level
}

// tendLevel is the primary's part. It runs only while no change is under way, so
// the word stands from the proposal of a raise until that has been applied.
func (c *Core) tendLevel() {
	var raiseTo uint32
	if level := c.reachableLevel(); level > c.level() {
		raiseTo = level
	}
	if w := c.levels.word; w.term != c.term || w.raiseTo != raiseTo {
		c.hearWord(word{c.term, w.round + 1, raiseTo})
		c.heartbeatNow = true
	}
	round := c.consent()
	if round == 0 || slices.ContainsFunc(c.peers, func(p *peer) bool { return p.beat.GetTerm() != c.term || p.beat.GetConsent() != round }) {
		return
	}
	raised := proto.CloneOf(c.agreed)
	raised.Level, raised.AsFounded = raiseTo, asFounded(c.agreed)
	// Raft wants a change of votes, so the primary is given the one that it has.
	c.proposeRoster(raised, raftpb.ConfChangeAddNode, c.cfg.ID)
}

// whyLevelIsHeld names the members that keep the site below this release's level.
// It returns "" if the site is there, or about to be.
func (c *Core) whyLevelIsHeld() string {
	if c.level() >= messages.MaxLevel {
		return ""
	}
	outdated := c.namesOf(func(p *peer) bool { return p.beat != nil && p.beat.MaxLevel == 0 })
	held := c.namesOf(func(p *peer) bool { return p.beat.GetMaxLevel() != 0 && p.beat.MaxLevel <= c.level() })
	if c.cfg.MaxLevel <= c.level() {
		held = append(held, c.cfg.Name)
	}
	absent := c.namesOf(func(p *peer) bool { return p.suspected && (p.beat == nil || p.beat.MaxLevel > c.level()) })
	var remedies []string
	for _, remedy := range []struct {
		format string
		names  []string
	}{{"upgrade %s", outdated}, {"start %s without --max-level", held}, {"bring back or remove %s", absent}} {
		if len(remedy.names) > 0 {
			remedies = append(remedies, fmt.Sprintf(remedy.format, listNames(remedy.names)))
		}
	}
	if behind := c.namesOf(func(p *peer) bool { return !p.ready }); len(remedies) == 0 && len(behind) > 0 && c.serving() {
		remedies = append(remedies, "let "+listNames(behind)+" catch up")
	}
	if len(remedies) == 0 {
		return ""
	}
	return fmt.Sprintf("the site stays at level %d until every member supports level %d: %s", c.level(), c.level()+1, strings.Join(remedies, "; "))
}
