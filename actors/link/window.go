package link

import (
	"log/slog"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// windowBytes is what a link's trees may have in flight together. At a round
	// trip of 100 ms it lets through 160 MB a second.
	windowBytes = 16 << 20
	// maxPermits is how many of a link's shippers may be reading and compressing at once.
	maxPermits = 4
)

// window shares a link among its shippers. Each needs a permit for each shipment,
// and they get them in the order that they asked.
type window struct {
	link  *messages.LinkSettings
	slots map[string]*slot

	queue         []*slot
	permits       int
	inFlightBytes uint64
}

// slot is one tree's place in a window.
type slot struct {
	standing
	// shipper is the child's name, unless the turn is absent.
	shipper string
	turn    turn
	// logged is the state and the reason that the log last had.
	logged string
}

// standing is what the status shows of a tree.
type standing struct {
	tree string
	// latest is the shipper's last report, or nil. Nobody changes it.
	latest *messages.ShipperReport
	// These two outlast the connection, so that there is a lag to show without one.
	acknowledged uint64
	counts       *messages.ShippingCounts
}

// turn is where a shipper is in the round of permits.
type turn int

const (
	// absent means that no shipper has reported since the last one ended.
	absent turn = iota
	content
	queued
	permitted
	// permittedAndBehind means that the tree may have changed since the shipper read it.
	permittedAndBehind
)

// permit has no fields, so one serves every shipper.
var permit = new(messages.Permit)

func newWindow(link *messages.LinkSettings) *window {
	return &window{link: link, slots: map[string]*slot{}}
}

func (w *window) trees() []string { return slices.Sorted(maps.Keys(w.slots)) }

func (w *window) lacks(tree string) bool { return w.slots[tree] == nil && w.link.Covers(tree) }

func (w *window) add(tree string) (added bool) {
	if added = w.lacks(tree); added {
		w.slots[tree] = &slot{standing: standing{tree: tree, counts: new(messages.ShippingCounts)}}
	}
	return added
}

// treesChanged reports false if one of the trees needs a slot.
func (w *window) treesChanged(trees []string, deliver func(rules.Effect)) (allKnown bool) {
	allKnown = true
	for _, tree := range trees {
		if s := w.slots[tree]; s != nil {
			w.ask(s)
		} else if w.lacks(tree) {
			allKnown = false
		}
	}
	w.grant(deliver)
	return allKnown
}

func (w *window) tell(tree string, message proto.Message, deliver func(rules.Effect)) {
	if s := w.slots[tree]; s != nil && s.turn != absent {
		deliver(rules.Effect{To: rules.Child, Address: s.shipper, Message: message})
	}
}

// ask sees to it that a shipper gets a permit after this moment.
func (w *window) ask(s *slot) {
	switch s.turn {
	case content:
		s.turn, w.queue = queued, append(w.queue, s)
	case permitted:
		s.turn = permittedAndBehind
	}
}

func (w *window) grant(deliver func(rules.Effect)) {
	for len(w.queue) > 0 && w.permits < maxPermits && w.inFlightBytes < windowBytes {
		s := w.queue[0]
		s.turn, w.queue, w.permits = permitted, w.queue[1:], w.permits+1
		deliver(rules.Effect{To: rules.Child, Address: s.shipper, Message: permit})
	}
}

func (w *window) reported(report *messages.ShipperReport, deliver func(rules.Effect)) {
	shipping := report.Shipping
	s := w.slots[shipping.Tree]
	w.inFlightBytes += report.InFlightBytes - s.latest.GetInFlightBytes()
	s.latest = report
	addCounts(s.counts, shipping.Counts)
	if shipping.State == messages.LinkState_LINK_STREAMING || shipping.State == messages.LinkState_LINK_SEEDING {
		s.acknowledged = shipping.Acknowledged
	}
	w.logChange(s, deliver)

	wants := report.WantsPermit
	switch {
	case s.turn == absent:
		s.turn, s.shipper = content, childName(report.Connection, s.tree)
	case report.ReturnsPermit:
		wants = wants || s.turn == permittedAndBehind
		s.turn, w.permits = content, w.permits-1
	}
	// A shipper whose permit is on its way has no need of another yet.
	if wants && s.turn == content {
		w.ask(s)
	}
	w.grant(deliver)
}

func (w *window) logChange(s *slot, deliver func(rules.Effect)) {
	shipping := s.latest.Shipping
	news := shipping.State.String() + shipping.Reason
	if shipping.State == messages.LinkState_LINK_CONNECTING || news == s.logged {
		return
	}
	s.logged = news
	level := slog.LevelInfo
	if shipping.State == messages.LinkState_LINK_BLOCKED {
		level = slog.LevelWarn
	}
	deliver(note(level, "tree "+messages.Word(shipping.State), w.link.Site, s.tree, shipping.Reason))
}

// failed gives a shipper's permit and its share of the window to the others.
func (w *window) failed(tree, reason string, deliver func(rules.Effect)) {
	s := w.slots[tree]
	switch s.turn {
	case queued:
		w.queue = slices.DeleteFunc(w.queue, func(other *slot) bool { return other == s })
	case permitted, permittedAndBehind:
		w.permits--
	}
	w.inFlightBytes -= s.latest.GetInFlightBytes()
	s.turn, s.latest = absent, &messages.ShipperReport{Shipping: &messages.Shipping{State: messages.LinkState_LINK_BLOCKED, Reason: reason}}
	w.grant(deliver)
}

// reset follows the end of the connection, and so of all its shippers.
func (w *window) reset() {
	w.queue, w.permits, w.inFlightBytes = nil, 0, 0
	for _, s := range w.slots {
		s.turn, s.latest = absent, nil
	}
}

func (w *window) standings() []standing {
	all := make([]standing, 0, len(w.slots))
	for _, tree := range w.trees() {
		copied := w.slots[tree].standing
		copied.counts = new(messages.ShippingCounts)
		addCounts(copied.counts, w.slots[tree].counts)
		all = append(all, copied)
	}
	return all
}
