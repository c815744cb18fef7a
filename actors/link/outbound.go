package link

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// downAfter is how long a link may be without a connection before that is a warning. A start or
// a failover at either site takes less.
const downAfter = 2 * time.Second

// outbound is this site's half of a link.
type outbound struct {
	*messages.LinkSettings
	m *Manager
	// window is the router's to read and change.
	window *window

	// connection is 0 between dials; welcomed is set once it has reached a primary.
	connection uint64
	welcomed   bool
	// These two are the other site's, as of the welcome.
	peerLevel  uint32
	peerSiteID uint64
	address    string
	dialAt     time.Time
	// turn is the next address to dial, unless a node has hinted at its primary's.
	turn   int
	hint   string
	pauses rules.Backoff
	// reason says why there is no connection, and refused that waiting will not help.
	reason    string
	refused   bool
	downSince time.Time
	// These two are what the log was last told of that.
	logged      string
	loggedLevel slog.Level

	// gaps is by tree.
	gaps map[string]gap

	handover handover
	// peersTurns are the other site's, as of the latest welcome.
	peersTurns []*messages.Turn

	peersRival, ownRival alarm
}

func newOutbound(m *Manager, settings *messages.LinkSettings) *outbound {
	o := &outbound{
		LinkSettings: settings, m: m, window: newWindow(settings), gaps: map[string]gap{},
		dialAt: m.now, downSince: m.now, pauses: newBackoff(), reason: "dialling " + settings.Site,
	}
	if settings.Dormant {
		o.refused, o.reason = true, fmt.Sprintf("this site was restored or recovered, so it waits for %s to call on it: if it is no rehearsal, run 'link add' again", o.Site)
	}
	if slices.ContainsFunc(settings.Turns, isHeldBack) {
		o.handover.checkAt = m.now
	}
	return o
}

func (o *outbound) dialIfDue() {
	if o.dialAt.IsZero() || o.m.now.Before(o.dialAt) {
		return
	}
	if o.Dormant {
		o.wakeIfCalled()
		return
	}
	if o.address, o.hint = o.hint, ""; o.address == "" {
		o.address, o.turn = o.Addresses[o.turn%len(o.Addresses)], o.turn+1
	}
	o.m.dials++
	o.connection, o.dialAt = o.m.dials, time.Time{}
	hello := &messages.LinkHello{
		FromSite: o.m.cfg.Site, ToSite: o.Site, ContentType: codec.ContentTypeProtobuf,
		SiteId: o.m.cfg.SiteID, Term: o.m.news.Term, Since: uint64(o.m.since.UnixNano()),
	}
	if encoder := o.m.cfg.Encoder; encoder != nil {
		hello.ContentType = encoder.ContentType()
	}
	o.m.out.Tell(rules.Host, &messages.DialLink{Connection: o.connection, Address: o.address, FromSite: hello.FromSite, ToSite: o.Site})
	o.m.out.Add(transmission(o.connection, &messages.LinkMessage{Level: o.m.levelField(), Body: &messages.LinkMessage_Hello{Hello: hello}}))
}

// wakeIfCalled adds a dormant link again, as an operator would, once the other site has called.
func (o *outbound) wakeIfCalled() {
	if o.dialAt = (time.Time{}); !o.m.hasInbound(o.Site) {
		return
	}
	// It tries until the link has changed. With a step under way, these settings may be outdated.
	if o.dialAt = o.m.now.Add(o.pauses.Next()); len(o.m.steps) == 0 {
		awake := o.awake()
		awake.Turns = nil
		change := &messages.LinkChange{Change: &messages.LinkChange_Add{Add: awake}}
		o.m.submit(&messages.LinkStep{Step: &messages.LinkStep_Change{Change: change}}, func(*messages.Reply) {})
	}
}

func (o *outbound) awake() *messages.LinkSettings {
	settings := proto.CloneOf(o.LinkSettings)
	settings.Dormant = false
	return settings
}

// wakesAs reports whether next is this link awake, and otherwise unchanged.
func (o *outbound) wakesAs(next *outbound) bool {
	return o.Dormant && proto.Equal(o.awake(), next.LinkSettings)
}

func (o *outbound) hangUp() {
	if o.connection == 0 {
		return
	}
	o.m.out.Tell(rules.Host, &messages.HangUp{Connection: o.connection})
	if o.m.release(o.connection); o.welcomed {
		o.downSince = o.m.now
	}
	o.connection, o.welcomed = 0, false
}

func (o *outbound) isDown() bool { return !o.welcomed && o.m.now.Sub(o.downSince) >= downAfter }

// lost follows the end of the connection, or a failure to make one.
func (o *outbound) lost(reason string, refused bool) {
	// A refusal says more than the other addresses' silence does.
	if refused || o.welcomed || !o.refused {
		o.reason, o.refused = reason, refused
	}
	o.hangUp()
	// Each address fails in its own words, which are not news.
	news, level := "unreachable", slog.LevelInfo
	if refused {
		news = strings.ReplaceAll(reason, o.address, "")
	} else if o.refused {
		news = o.logged
	}
	if o.isDown() {
		level = slog.LevelWarn
	}
	if news != o.logged || level != o.loggedLevel {
		o.logged, o.loggedLevel = news, level
		o.m.out.Add(note(level, "link down", o.Site, "", o.reason))
	}
	// Each address gets its turn before the pause.
	if o.dialAt = o.m.now; o.hint == "" && o.turn%len(o.Addresses) == 0 {
		o.dialAt = o.m.now.Add(o.pauses.Next())
	}
}

// answered takes the answer to the link's hello.
func (o *outbound) answered(m *messages.LinkMessage) {
	switch ack := m.GetAck(); {
	case ack.GetStatus() == messages.Ack_ACCEPTED:
		o.welcomed, o.refused, o.reason, o.logged = true, false, "", ""
		o.pauses.Reset()
		o.peerLevel, o.peerSiteID = messages.Level(m.Level), m.SiteId
		o.recordPeerLevel()
		o.m.out.Add(note(slog.LevelInfo, "link up", o.Site, "", ""))
		for _, tree := range o.m.router.openDialled(o.connection, o.window) {
			o.startShipper(tree)
		}
		o.takeTurns(m.Turns)
	case m.NotPrimary:
		// A hint is followed once, and only from an address that the operator gave.
		if slices.Contains(o.Addresses, o.address) && !slices.Contains(o.Addresses, m.PrimaryAddress) {
			o.hint = m.PrimaryAddress
		}
		o.lost(fmt.Sprintf("looking for the primary of %s", o.Site), false)
	default:
		o.lost(fmt.Sprintf("%s refuses the link: %s", o.address, ack.GetReason()), true)
	}
}

// recordPeerLevel has the state refuse touches while the other site could not take them, also
// while that is away.
func (o *outbound) recordPeerLevel() {
	isOld, connection := o.peerLevel == messages.FirstLevel, o.connection
	if o.m.levelField() == 0 || isOld == slices.Contains(o.m.cfg.Source.Meta().OldSites, o.Site) {
		return
	}
	o.m.submit(&messages.LinkStep{Site: o.Site, Step: &messages.LinkStep_PeerLevel{PeerLevel: o.peerLevel}}, func(outcome *messages.Reply) {
		if code, reason := outcomeOf(outcome); code != messages.Code_OK && o.connection == connection {
			o.lost("cannot record the other site's level: "+reason, false)
		} else if code == messages.Code_OK && o.welcomed {
			o.recordPeerLevel() // It may have changed meanwhile.
		}
	})
}

func (o *outbound) startShipper(tree string) {
	o.m.children.adopt(o.m.now, &ward{
		connection: o.connection, site: o.Site, tree: tree, title: "the shipper",
		build: func(failure string) rules.Machine {
			return newShipper(o.m.newChild(o.connection, o.Site, tree), o.Elide, messages.Level(o.m.news.Level), o.peerLevel, failure, o.m.now)
		},
	})
}
