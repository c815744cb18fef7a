package election

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// repairPatienceElections is how many election timeouts a damaged node waits for
// a primary before it stops.
const repairPatienceElections = 10

// Applicant is a node that takes no part in raft.
type Applicant struct {
	// Site is the name that it founds with or insists on; "" joins any.
	Site      string
	WantsVote bool
	// Backup is the checksum of the backup that it would found the site from.
	Backup []byte
	// Former is the roster of the site that its directory belongs or belonged
	// to. A node that has one never founds, and joins no other site.
	Former *messages.Membership
	// Damage says what is wrong with its directory, if anything. Such a node
	// only waits for a live primary, whose copy makes it safe to start afresh.
	Damage string
}

// Lobby is the election rules of an Applicant. They end in a messages.Halt.
type Lobby struct {
	cfg Config
	Applicant
	out rules.Outbox
	now time.Time

	since, nextHeartbeat time.Time
	halted               bool
	notices              notices
	trouble              trouble
	queries              []uint64

	// founders holds the latest heartbeat of each other founder that is empty.
	founders map[string]founder
	// siteAt is when a member of a founded site was last heard from, and
	// primary is the address that it gave for its primary.
	siteAt  time.Time
	primary string
}

// NewLobby returns the rules of a node that is not a member.
func NewLobby(now time.Time, cfg Config, applicant Applicant) *Lobby {
	return &Lobby{cfg: cfg, Applicant: applicant, now: now, since: now, nextHeartbeat: now, founders: map[string]founder{}}
}

// Step implements rules.Machine.
func (l *Lobby) Step(now time.Time, message proto.Message) {
	if l.halted {
		return
	}
	l.now = now
	switch m := message.(type) {
	case *messages.PeerMessage:
		l.receive(m)
	case *messages.PeerNews:
		if m.Kind == messages.PeerNews_UNTRUSTED {
			l.notices.untrusted(now, m)
		}
	case *messages.Call:
		l.out.Answer(0, l.cfg.ID, m, refuse(messages.Code_NO_PRIMARY, "%s", l.waitingFor().reason))
	case *messages.StatusQuery:
		l.queries = append(l.queries, m.Id)
	case *messages.Retire:
		l.out.Tell(rules.Host, new(messages.Retired))
	}
}

// Flush implements rules.Machine.
func (l *Lobby) Flush(now time.Time) []rules.Effect {
	if l.halted {
		return l.out.Take()
	}
	l.now = now
	if waiting := l.waitingFor(); waiting != l.trouble {
		l.trouble = waiting
		announcement := &messages.Announcement{Reason: waiting.reason}
		l.out.Tell(rules.Role, announcement)
		l.out.Tell(rules.Host, announcement)
	}
	if !now.Before(l.nextHeartbeat) {
		l.nextHeartbeat = now.Add(l.cfg.Heartbeat)
		for _, address := range l.contacts() {
			l.greet(address, false)
		}
		l.out.Tell(rules.Monitor, l.report(0))
	}
	for _, query := range l.queries {
		l.out.Tell(rules.Host, l.report(query))
	}
	l.queries = nil

	if l.Damage != "" && now.Sub(l.since) >= repairPatienceElections*l.cfg.Election {
		l.stop("%s; no primary of site %q answered, so the directory is left as it is: "+
			"start this node again once the site has a primary", l.Damage, l.Former.Site)
	} else if l.foundingIsDue() {
		l.found()
	}
	return l.out.Take()
}

// Deadline implements rules.Machine.
func (l *Lobby) Deadline() time.Time {
	if l.halted {
		return time.Time{}
	}
	return l.nextHeartbeat
}

func (l *Lobby) contacts() []string {
	contacts := append(l.cfg.seeds(), l.primary)
	for _, m := range l.Former.GetMembers() {
		contacts = append(contacts, m.Address)
	}
	slices.Sort(contacts)
	return slices.DeleteFunc(slices.Compact(contacts), func(address string) bool { return address == "" || address == l.cfg.Address })
}

func (l *Lobby) greet(address string, answer bool) {
	beat := l.cfg.heartbeat(l.now)
	beat.Site, beat.Damaged, beat.Answer = l.Site, l.Damage != "", answer
	if !beat.Damaged {
		beat.Application = l.application()
	}
	m := heartbeatMessage(beat)
	m.SiteId, m.From = l.Former.GetSiteId(), l.cfg.ID
	l.out.Send(address, m)
}

func (l *Lobby) application() *messages.Application {
	application := &messages.Application{Witness: l.cfg.Witness, WantsVote: l.WantsVote, Format: l.cfg.Format}
	if l.mayFound() {
		application.Founders, application.Backup = slices.Sorted(maps.Keys(l.cfg.Founders)), l.Backup
	}
	return application
}

func (l *Lobby) receive(m *messages.PeerMessage) {
	if m.From == l.cfg.ID {
		return
	}
	if beat := m.GetHeartbeat(); beat.GetApplication() != nil {
		l.meetApplicant(m.From, beat)
		return
	}
	if l.Former != nil && m.SiteId != l.Former.SiteId {
		return
	}
	switch body := m.Body.(type) {
	case *messages.PeerMessage_Heartbeat:
		l.meetMember(m, body.Heartbeat)
	case *messages.PeerMessage_Roster:
		if l.Damage == "" && Listed(body.Roster, l.cfg.ID) != nil {
			l.halt(&messages.Halt{Kind: messages.Halt_ADMITTED, Roster: body.Roster})
		}
	case *messages.PeerMessage_Rejection:
		if m.To == l.cfg.ID && (m.RejectedBoot == 0 || m.RejectedBoot == l.cfg.Boot) {
			l.stop("the site refuses %s: %s", l.cfg.Name, body.Rejection)
		}
	}
}

func (l *Lobby) meetMember(m *messages.PeerMessage, beat *messages.Heartbeat) {
	if beat.Damaged {
		return
	}
	if l.Damage != "" {
		if beat.Verdict != nil && m.To == l.cfg.ID {
			l.halt(&messages.Halt{Kind: messages.Halt_REPAIR, Reason: l.Damage})
		}
		return
	}
	l.notices.withdraw(beat.Address)
	l.siteAt = l.now
	delete(l.founders, beat.Name)
	primary := beat.Primary.GetAddress()
	if beat.Role == messages.Role_ROLE_PRIMARY {
		primary = beat.Address
	}
	if primary != "" && primary != l.primary {
		l.primary = primary
		l.greet(primary, false)
	}
}

func (l *Lobby) siteIsNear() bool { return l.now.Sub(l.siteAt) < l.cfg.Timeout }

func (l *Lobby) waitingFor() trouble {
	switch {
	case l.Damage != "":
		return troubled(adviceForDamage, "%s; waiting for a primary to be seeded from", l.Damage)
	case l.siteIsNear():
		return troubled(adviceForJoining, "%s is empty, and waits for the site's primary to admit it", l.cfg.Name)
	case l.mayFound() && len(l.missingFounders()) == 0:
		return trouble{"the site is being founded", adviceToWait}
	case l.mayFound():
		return troubled(adviceForFounders, "waiting for %s: a site is founded only when every founder is present and empty", listNames(l.missingFounders()))
	default:
		return troubled(adviceForJoining, "%s is empty, and waits to join a site through %s", l.cfg.Name, listNames(l.contacts()))
	}
}

func (l *Lobby) report(query uint64) *messages.Report {
	return &messages.Report{Query: query, Name: l.cfg.Name, Site: l.Site, Reason: l.trouble.reason, Advice: l.trouble.advice, Warnings: l.notices.texts(l.now)}
}

func (l *Lobby) stop(format string, args ...any) {
	l.halt(&messages.Halt{Kind: messages.Halt_STOP, Reason: fmt.Sprintf(format, args...)})
}

func (l *Lobby) halt(halt *messages.Halt) {
	l.halted = true
	l.out.Tell(rules.Host, halt)
}
