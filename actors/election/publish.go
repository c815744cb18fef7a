package election

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// lateExpiry is how overdue a key may be before that is a warning.
const lateExpiry = 2 * time.Second

const diskLowWarning = "the disk of %s is nearly full: delete keys, free other space or grow the disk"

// outlook is what this node last told its peers, its role actor and its monitor.
type outlook struct {
	summary
	announced announcement
	// readyAt is the entry to apply before this node is ready; 0 until the
	// primary has found it caught up.
	readyAt uint64
	queries []uint64
	// levelHeld is worked out with each heartbeat, and not for each write.
	levelHeld string
}

// summary is the news that does not wait for the next heartbeat.
type summary struct {
	term, lead uint64
	role       messages.Role
	health     messages.Health
	trouble
	stalled, diskLow bool
	readyPeers       int
}

// announcement is a comparable messages.Announcement.
type announcement struct {
	term, primary, bytesPerSecond                uint64
	serving, paused                              bool
	copies                                       int
	level                                        uint32
	address, reason, missing, noSpace, levelHeld string
}

func (c *Core) publish(beat bool) {
	o := &c.outlook
	now := summary{term: c.term, lead: c.lead, role: c.role(), stalled: c.stalled(), diskLow: c.disk.usage.GetDiskLow()}
	now.health, now.trouble = c.assess()
	for _, p := range c.peers {
		if p.ready {
			now.readyPeers++
		}
	}
	changed := now != o.summary
	o.summary = now
	if beat || c.heartbeatNow || len(o.queries) > 0 {
		o.levelHeld = c.whyLevelIsHeld()
	}
	changed = c.announce() || changed

	if lead := c.servingPeer(); lead == nil || lead.beat.Verdict.ReadyBoot != c.cfg.Boot {
		o.readyAt = 0
	} else if o.readyAt == 0 {
		o.readyAt = lead.beat.Verdict.Commit
	}

	due := beat || changed || c.heartbeatNow
	if !due && len(o.queries) == 0 {
		return
	}
	var standings []*messages.Standing
	if c.serving() {
		standings = c.standings()
	} else if lead := c.servingPeer(); lead != nil {
		standings = lead.beat.Verdict.Standings
	}
	if due {
		c.heartbeatNow = false
		c.sendHeartbeats(standings)
		c.out.Tell(rules.Monitor, c.report(standings))
	}
	for _, query := range o.queries {
		report := c.report(standings)
		report.Query = query
		c.out.Tell(rules.Host, report)
	}
	o.queries = nil
}

// announce tells the role actor its part, and reports whether that has changed.
func (c *Core) announce() bool {
	a := announcement{term: c.term, serving: c.serving(), level: c.level(), levelHeld: c.outlook.levelHeld}
	var primary *messages.Peer
	if a.serving {
		a.copies, a.noSpace = c.inSyncCopies(), c.noSpace()
		a.missing = listNames(c.namesOf(func(p *peer) bool { return isDataVoter(p.Member) && !p.inSync }))
		a.paused, a.bytesPerSecond = c.primary.handover.final, c.primary.pace.bytesPerSecond()
	} else if lead := c.servingPeer(); lead != nil {
		a.primary, a.address = lead.Id, lead.address
	} else {
		a.reason = c.outlook.reason
	}
	if a == c.outlook.announced {
		return false
	}
	c.outlook.announced = a
	if a.primary != 0 {
		primary = &messages.Peer{Id: a.primary, Address: a.address}
	}
	m := &messages.Announcement{
		Term: a.term, Serving: a.serving, Primary: primary, Reason: a.reason, Level: a.level, LevelHeld: a.levelHeld,
		Copies: uint32(a.copies), Missing: a.missing, NoSpace: a.noSpace, Paused: a.paused, BytesPerSecond: a.bytesPerSecond,
		Meta: c.applier.meta,
	}
	c.out.Tell(rules.Role, m)
	c.out.Tell(rules.Links, m)
	c.out.Tell(rules.Host, m)
	return true
}

func (c *Core) report(standings []*messages.Standing) *messages.Report {
	o := &c.outlook
	r := &messages.Report{
		Name: c.cfg.Name, Site: c.roster.Site, Role: o.role, Term: c.term, Health: o.health, Reason: o.reason, Advice: o.advice,
		Level: c.level(), Warnings: c.warnings(), LogBytes: c.disk.usage.GetBytes(), BytesPerSecond: o.announced.bytesPerSecond,
	}
	var primary uint64
	if c.serving() {
		primary, r.Primary, r.Ready, r.GateOpen = c.cfg.ID, c.cfg.Name, true, c.primary.gate.open
		r.Writes = c.applier.meta.GetWrites()
	} else if lead := c.servingPeer(); lead != nil {
		primary, r.Primary, r.Ready = lead.Id, lead.Name, o.readyAt != 0 && c.applied() >= o.readyAt
		r.Writes = lead.beat.Writes
		// Cut off from a voter that the primary reaches, it could not take over.
		for _, s := range standings {
			if p := c.peer(s.Id); c.self.Voter && p != nil && p.Voter && (p.suspected || p.beat == nil) && s.State == messages.MemberState_STATE_ACTIVE {
				r.Ready = false
			}
		}
	}
	r.Ready = r.Ready && !c.retiring && !o.stalled

	for _, m := range c.roster.Members {
		row := &messages.MemberReport{Member: m, Role: followerRole(m), Standing: &messages.Standing{Id: m.Id}}
		p := c.peer(m.Id)
		if p == nil {
			row.Version, row.MaxLevel, row.Api, row.LastHeard = c.cfg.Version, c.cfg.MaxLevel, c.cfg.API, c.now.UnixNano()
			row.Etcd, _ = c.cfg.etcd()
		} else if row.Standing.State, row.Silence = livenessOf(p), c.silenceOf(p); p.beat != nil {
			row.Version, row.MaxLevel, row.Api, row.LastHeard = p.beat.Version, messages.Level(p.beat.MaxLevel), p.beat.Api, p.heardAt.UnixNano()
			row.Etcd = p.beat.Etcd
		}
		if i := slices.IndexFunc(standings, func(s *messages.Standing) bool { return s.Id == m.Id }); i >= 0 {
			row.Standing = unlessStale(standings[i])
		}
		if m.Id == primary {
			row.Role, row.Standing.LagWrites, row.Standing.LagMs = messages.Role_ROLE_PRIMARY, new(uint64(0)), new(uint64(0))
		}
		r.Members = append(r.Members, row)
	}
	slices.SortStableFunc(r.Members, func(a, b *messages.MemberReport) int { return cmp.Compare(a.Member.Name, b.Member.Name) })
	return r
}

// unlessStale keeps a silent member from reading as up to date. Nobody knows what it still has.
func unlessStale(s *messages.Standing) *messages.Standing {
	if silent := s.State == messages.MemberState_STATE_SUSPECTED || s.State == messages.MemberState_STATE_FAILED; silent && s.GetLagWrites() == 0 {
		return &messages.Standing{Id: s.Id, State: s.State}
	}
	return s
}

func (c *Core) warnings() []string {
	warnings := c.notices.texts(c.now)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	// Whoever gave this node --max-level needs no warning of it.
	if c.outlook.levelHeld != "" && c.cfg.MaxLevel > c.level() {
		warn("%s", c.outlook.levelHeld)
	}
	if c.outlook.diskLow {
		warn(diskLowWarning, c.cfg.Name)
	}
	if c.serving() && c.applier.meta.ExpiryLateness(c.now) > lateExpiry {
		warn("keys are expiring more than %v late: very many have come due at once; wait, and spread their TTLs if it recurs", lateExpiry)
	}
	for _, p := range c.peers {
		if p.suspected || p.beat == nil {
			continue
		}
		if p.beat.DiskLow {
			warn(diskLowWarning, p.Name)
		}
		if !p.Witness && !c.cfg.Witness && p.beat.MinCopies != c.cfg.MinCopies {
			warn("min-copies is %d on %s but %d on %s; the primary's counts, so give both the same --min-copies", c.cfg.MinCopies, c.cfg.Name, p.beat.MinCopies, p.Name)
		}
		if url, tree := c.cfg.etcd(); url != "" && p.beat.Etcd != "" && p.beat.EtcdTree != tree {
			warn("%s and %s serve different trees to etcd's clients, which so see two stores; give both the same --etcd-tree", c.cfg.Name, p.Name)
		}
		// A second witness that waits is a standby doing its job.
		standby := p.Witness && countMembers(c.agreed, isVotingWitness) > 0 && c.serving() && c.namesake(p.Member) == nil
		if c.serving() && p.inSync && p.WantsVote && !p.Voter && !standby {
			if objection := c.objection(p.Id, withVote(p.Member, true, true)); objection != "" {
				warn("%s waits for its vote: %s", p.Name, objection)
			}
		}
	}
	if c.outlook.announced.bytesPerSecond != 0 {
		behind := c.namesOf(func(p *peer) bool { return !p.Witness && !p.inSync && c.responsive(p) })
		warn("writes are slowed so that %s can catch up: wait, or give it a faster disk or network", cmp.Or(listNames(behind), "a member"))
	}
	return warnings
}
