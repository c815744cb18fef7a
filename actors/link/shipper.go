package link

import (
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// Shipper sends one tree to one site.
type Shipper struct {
	child
	elide bool

	// attempts counts hellos. stream is nil until the latest has been accepted.
	attempts uint64
	stream   *stream
	// helloAt is when to say hello again; zero while an answer is awaited.
	helloAt time.Time
	pauses  rules.Backoff
	// awaited is the token of the step that must be committed before that.
	awaited uint64

	terms terms
	// wholeOnce has the next shipment go without elision or dictionary, after a
	// refusal on account of either.
	wholeOnce bool

	// blocked is why nothing is shipped. A refused shipment's reason outlasts the
	// hello that follows it, which would be accepted.
	blocked   string
	stuck     bool
	undecided undecided
	roundTrip time.Duration
	counts    *messages.ShippingCounts

	hasPermit bool
	reported  *messages.ShipperReport
}

// undecided is a conflict that waits for an operator.
type undecided struct {
	incarnation, round uint64
	modesDiffer        bool
}

func newShipper(c child, elide bool, now time.Time) *Shipper {
	return &Shipper{child: c, elide: elide, helloAt: now, pauses: newBackoff(), counts: new(messages.ShippingCounts)}
}

// Step implements rules.Machine.
func (s *Shipper) Step(now time.Time, message proto.Message) {
	s.now = now
	mail, _ := message.(*messages.TreeMail)
	switch body := mail.GetBody().(type) {
	case *messages.TreeMail_Permit:
		s.hasPermit = true
	case *messages.TreeMail_Outcome:
		if mail.Token != s.awaited {
			return
		}
		if code, reason := outcomeOf(body.Outcome); code == messages.Code_OK {
			s.helloAt = now
		} else {
			s.retry(reason)
		}
	case *messages.TreeMail_Wire:
		if body.Wire.Attempt == s.attempts || body.Wire.Attempt == 0 {
			s.receive(body.Wire)
		}
	}
}

// Flush implements rules.Machine.
func (s *Shipper) Flush(now time.Time) []rules.Effect {
	s.now = now
	if s.hasPermit && s.stream != nil {
		s.ship()
	}
	if !s.helloAt.IsZero() && !now.Before(s.helloAt) {
		s.attempts, s.helloAt = s.attempts+1, time.Time{}
		s.send(&messages.LinkMessage{Attempt: s.attempts, Body: &messages.LinkMessage_TreeHello{TreeHello: s.state(true)}})
	}
	s.report()
	return s.out.Take()
}

// Deadline implements rules.Machine.
func (s *Shipper) Deadline() time.Time {
	if s.stream != nil && s.stream.dueAt.After(s.now) {
		return s.stream.dueAt
	}
	return s.helloAt
}

// retry ends the attempt, and says hello again after a pause.
func (s *Shipper) retry(reason string) {
	s.stream, s.helloAt = nil, s.now.Add(s.pauses.Next())
	s.attempts++ // Whatever else comes back is about the past.
	if reason != "" {
		s.blocked = reason
	}
}

// await ends the attempt, and says hello again once a step is committed.
func (s *Shipper) await(step *messages.LinkStep) {
	s.stream, s.awaited = nil, s.submit(step)
	s.attempts++
}

func (s *Shipper) note(level slog.Level, text, reason string) {
	s.out.Tell(rules.Monitor, &messages.LinkNote{Level: int32(level), Text: text, Site: s.peer, Tree: s.tree, Reason: reason})
}

func (s *Shipper) receive(m *messages.LinkMessage) {
	ack := m.GetAck()
	switch {
	case ack != nil && m.Sequence == 0 && s.stream == nil:
		s.welcomed(ack, m.State)
	case s.stream == nil:
	case m.GetManifestReply() != nil:
		s.shipHeld(m.GetManifestReply())
	case ack == nil:
	case m.Sequence == offerSequence:
		s.negotiate(ack, s.stream.own.Mode)
	case ack.Status == messages.Ack_ACCEPTED:
		s.stream.acknowledged(m.Sequence, s)
		s.blocked, s.stuck, s.pauses = "", false, newBackoff()
		s.negotiate(ack, s.stream.own.Mode)
	case ack.Status == messages.Ack_WRONG_CURSOR:
		s.retry("")
	case ack.Status == messages.Ack_UNKNOWN_DICTIONARY || ack.Status == messages.Ack_VALUE_CHANGED:
		s.wholeOnce = true
		s.retry("")
	case ack.Status == messages.Ack_UNSUPPORTED && codec.NegotiateVersion(s.Versions, ack, s.stream.own.Mode, s.Compression) != s.terms.version:
		s.retry("")
	default:
		s.stuck = true
		s.retry(ack.Reason)
	}
}

// welcomed takes the answer to a hello.
func (s *Shipper) welcomed(ack *messages.Ack, peer *messages.TreeState) {
	s.undecided = undecided{}
	if peer == nil {
		s.retry(ack.Reason)
		return
	}
	own := s.state(true)
	switch accord := s.reconcile(own, peer); {
	case accord.conflict != "":
		s.undecided = undecided{peer.Incarnation, peer.Pairing.GetRound(), accord.modesDiffer}
		s.retry(accord.conflict)
	case accord.pair != nil:
		s.await(&messages.LinkStep{Step: &messages.LinkStep_Pair{Pair: accord.pair}})
	case ack.Status != messages.Ack_ACCEPTED || own.Pairing.Round != peer.Pairing.GetRound() || own.Incarnation != peer.Pairing.GetPeerIncarnation():
		// It answered a state that this site has left since.
		s.retry("")
	case s.contradicts(peer.Pairing.Cursor, own):
		renewal := &messages.Renewal{From: own.Incarnation, To: (own.Incarnation*0x9e3779b97f4a7c15 + uint64(s.now.UnixNano())) | 1}
		s.await(&messages.LinkStep{Step: &messages.LinkStep_Renewal{Renewal: renewal}})
	default:
		s.stream = newStream(own, peer.Pairing.Cursor)
		if !s.stuck {
			s.blocked = ""
		}
		s.negotiate(ack, own.Mode)
	}
}

// contradicts reports whether a cursor is on some other feed than this site's.
func (s *Shipper) contradicts(cursor *messages.Cursor, own *messages.TreeState) bool {
	switch {
	case cursor.GetPosition() == 0:
		return false
	case cursor.Position >= own.Head:
		return cursor.Position > own.Head || cursor.Time != own.HeadTime
	}
	// Of a position that has left the feed, nothing can be said.
	read := reader{position: cursor.Position - 1}
	read.fill(must(s.Source.ReadFeed(s.tree, read.position, 1)))
	return len(read.backlog) > 0 && timeOf(read.backlog[0].Encoded) != cursor.Time
}

// report tells the manager what has changed.
func (s *Shipper) report() {
	shipping := &messages.Shipping{
		Site: s.peer, Tree: s.tree, Reason: s.blocked,
		WireVersion: s.terms.version.Version, Downgraded: s.terms.version.Downgraded,
		Undecided: s.undecided.incarnation, PeerRound: s.undecided.round, ModesDiffer: s.undecided.modesDiffer,
	}
	report := &messages.ShipperReport{Shipping: shipping}
	if s.terms.dictionary != nil {
		shipping.Dictionary = s.terms.dictionary.ID()
	}
	if st := s.stream; st != nil {
		shipping.State, shipping.LagMs = messages.LinkState_LINK_STREAMING, new(uint64(s.roundTrip.Milliseconds()))
		if shipping.Acknowledged, report.OldestStamp = st.progress(); !st.seeded() {
			shipping.State, shipping.Acknowledged = messages.LinkState_LINK_SEEDING, 0
		}
		report.InFlightBytes, report.WantsPermit = st.inFlightBytes(), st.held == nil && !st.dueAt.IsZero() && !s.now.Before(st.dueAt)
	}
	if s.blocked != "" {
		shipping.State = messages.LinkState_LINK_BLOCKED
	}
	if !s.hasPermit && s.counts.SizeVT() == 0 && proto.Equal(report, s.reported) {
		return
	}
	s.reported = proto.CloneOf(report)
	shipping.Counts, s.counts = s.counts, new(messages.ShippingCounts)
	report.ReturnsPermit, s.hasPermit = s.hasPermit, false
	s.mail(&messages.TreeMail{Body: &messages.TreeMail_Report{Report: report}})
}
