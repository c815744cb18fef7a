package link

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// windowBytes is what a link's trees may have in flight together. At a round
	// trip of 100 ms it lets through 160 MB a second.
	windowBytes = 16 << 20
	// maxPermits is how many shippers may be reading and compressing at once.
	maxPermits = 4
)

// outbound is this site's half of a link.
type outbound struct {
	*messages.LinkSettings
	m *Manager

	// connection is 0 between dials; welcomed is set once it has reached a primary.
	connection uint64
	welcomed   bool
	address    string
	dialAt     time.Time
	// turn is the next address to dial, unless a node has hinted at its primary's.
	turn   int
	hint   string
	pauses rules.Backoff
	// reason says why there is no connection, and refused that waiting will not help.
	reason  string
	refused bool
	logged  string

	trees map[string]*lane
	// wanting is the shippers that wait for a permit, in turn.
	wanting       []*lane
	permits       int
	inFlightBytes uint64
	respawnAt     time.Time
}

// lane is one tree's part of a link.
type lane struct {
	tree string
	// running is set while it has a shipper; latest is that one's last report.
	running bool
	latest  *messages.ShipperReport
	// A shipper is queued, has a permit, or neither. Again asks for one more.
	queued, permitted, again bool
	// acknowledged outlasts the connection, to give a lag while there is none.
	acknowledged uint64
	counts       messages.ShippingCounts
	logged       string
}

func newOutbound(m *Manager, settings *messages.LinkSettings) *outbound {
	return &outbound{LinkSettings: settings, m: m, dialAt: m.now, pauses: newBackoff(), trees: map[string]*lane{}, reason: "dialling " + settings.Site}
}

func (o *outbound) sortedLanes() []*lane {
	return slices.SortedFunc(maps.Values(o.trees), func(a, b *lane) int { return cmp.Compare(a.tree, b.tree) })
}

func (o *outbound) note(level slog.Level, text, tree, reason string) {
	o.m.out.Tell(rules.Monitor, &messages.LinkNote{Level: int32(level), Text: text, Site: o.Site, Tree: tree, Reason: reason})
}

// tend dials when that is due, and hands out permits while the window has room.
func (o *outbound) tend() {
	if !o.dialAt.IsZero() && !o.m.now.Before(o.dialAt) {
		o.dial()
	}
	if !o.respawnAt.IsZero() && !o.m.now.Before(o.respawnAt) {
		o.spawnShippers()
	}
	for len(o.wanting) > 0 && o.permits < maxPermits && o.inFlightBytes < windowBytes {
		l := o.wanting[0]
		if o.wanting, l.queued = o.wanting[1:], false; l.running {
			l.permitted, o.permits = true, o.permits+1
			o.m.out.TellChild(childName(o.connection, l.tree), &messages.TreeMail{Body: &messages.TreeMail_Permit{Permit: new(messages.Tick)}})
		}
	}
}

func (o *outbound) dial() {
	if o.address, o.hint = o.hint, ""; o.address == "" {
		o.address, o.turn = o.Addresses[o.turn%len(o.Addresses)], o.turn+1
	}
	o.m.dials++
	o.connection, o.dialAt = o.m.dials, time.Time{}
	hello := &messages.LinkHello{FromSite: o.m.cfg.Site, ToSite: o.Site, ContentType: codec.ContentTypeProtobuf}
	if encoder := o.m.cfg.Encoder; encoder != nil {
		hello.ContentType = encoder.ContentType()
	}
	o.m.out.Tell(rules.Host, &messages.DialLink{Connection: o.connection, Address: o.address})
	o.m.transmit(o.connection, &messages.LinkMessage{Body: &messages.LinkMessage_Hello{Hello: hello}})
}

func (o *outbound) hangUp() {
	if o.connection == 0 {
		return
	}
	o.m.out.Tell(rules.Host, &messages.HangUp{Connection: o.connection})
	for _, l := range o.sortedLanes() {
		if l.running {
			o.m.out.Dismiss(childName(o.connection, l.tree))
		}
		o.retire(l)
		l.queued = false
	}
	o.connection, o.welcomed, o.wanting, o.respawnAt = 0, false, nil, time.Time{}
}

// retire takes back what a shipper that has ended held.
func (o *outbound) retire(l *lane) {
	if l.permitted {
		o.permits--
	}
	o.inFlightBytes -= l.latest.GetInFlightBytes()
	l.running, l.permitted, l.again, l.latest = false, false, false, nil
}

// lost follows the end of the connection, or a failure to make one.
func (o *outbound) lost(reason string, refused bool) {
	// A refusal says more than the other addresses' silence does.
	if refused || o.welcomed || !o.refused {
		o.reason, o.refused = reason, refused
	}
	// Each address fails in its own words, which are not news.
	news := "unreachable"
	if refused {
		news = strings.ReplaceAll(reason, o.address, "")
	} else if o.refused {
		news = o.logged
	}
	if news != o.logged {
		o.logged = news
		o.note(slog.LevelWarn, "link down", "", o.reason)
	}
	o.hangUp()
	// Each address gets its turn before the pause.
	if o.dialAt = o.m.now; o.hint == "" && o.turn%len(o.Addresses) == 0 {
		o.dialAt = o.m.now.Add(o.pauses.Next())
	}
}

func (o *outbound) receive(m *messages.LinkMessage) {
	switch ack := m.GetAck(); {
	case o.welcomed:
		if l := o.trees[m.Tree]; l != nil && l.running {
			o.m.out.TellChild(childName(o.connection, m.Tree), &messages.TreeMail{Body: &messages.TreeMail_Wire{Wire: m}})
		}
	case ack.GetStatus() == messages.Ack_ACCEPTED:
		o.welcomed, o.refused, o.reason, o.logged, o.pauses = true, false, "", "", newBackoff()
		o.note(slog.LevelInfo, "link up", "", "")
		o.spawnShippers()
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

func (o *outbound) spawnShippers() {
	o.respawnAt = time.Time{}
	for _, l := range o.sortedLanes() {
		if !l.running {
			o.spawn(l)
		}
	}
}

func (o *outbound) spawn(l *lane) {
	l.running, l.latest = true, nil
	shipper := newShipper(child{Config: &o.m.cfg, connection: o.connection, peer: o.Site, tree: l.tree}, o.Elide, o.m.now)
	// The receiver must not take it for an attempt of a shipper that failed.
	shipper.attempts = uint64(o.m.now.UnixNano())
	o.m.out.Spawn(childName(o.connection, l.tree), shipper)
}

func (o *outbound) shipperFailed(tree, reason string) {
	l := o.trees[tree]
	o.retire(l)
	o.respawnAt = rules.Earliest(o.respawnAt, o.m.now.Add(longestPause))
	l.latest = &messages.ShipperReport{Shipping: &messages.Shipping{State: messages.LinkState_LINK_BLOCKED, Reason: "the shipper failed: " + firstLine(reason)}}
	if l.logged != l.latest.Shipping.Reason {
		l.logged = l.latest.Shipping.Reason
		o.note(slog.LevelError, "a shipper failed, and will be started again", tree, reason)
	}
}

func (o *outbound) treeChanged(tree string) {
	l := o.trees[tree]
	if l == nil && o.Covers(tree) {
		l = &lane{tree: tree}
		if o.trees[tree] = l; o.welcomed {
			o.spawn(l)
		}
	} else if l != nil {
		o.want(l)
	}
}

func (o *outbound) want(l *lane) {
	if l.permitted {
		l.again = true
	} else if l.running && !l.queued {
		l.queued, o.wanting = true, append(o.wanting, l)
	}
}

func (o *outbound) reported(tree string, report *messages.ShipperReport) {
	l, shipping := o.trees[tree], report.Shipping
	if !l.running {
		return
	}
	o.inFlightBytes += report.InFlightBytes - l.latest.GetInFlightBytes()
	l.latest = report
	addCounts(&l.counts, shipping.Counts)
	if shipping.State == messages.LinkState_LINK_STREAMING {
		l.acknowledged = shipping.Acknowledged
	}
	if report.ReturnsPermit && l.permitted {
		l.permitted, o.permits = false, o.permits-1
	}
	if report.WantsPermit || (l.again && !l.permitted) {
		l.again = false
		o.want(l)
	}

	switch news := shipping.State.String() + shipping.Reason; {
	case shipping.State == messages.LinkState_LINK_CONNECTING || news == l.logged:
	case shipping.State == messages.LinkState_LINK_BLOCKED:
		l.logged = news
		o.note(slog.LevelWarn, "tree blocked", tree, shipping.Reason)
	case shipping.State == messages.LinkState_LINK_SEEDING:
		l.logged = news
		o.note(slog.LevelInfo, "tree seeding", tree, "")
	default:
		l.logged = news
		o.note(slog.LevelInfo, "tree streaming", tree, "")
	}
}
