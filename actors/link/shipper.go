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
	elide            bool
	level, peerLevel uint32

	// attempts numbers the hellos, and stage says how far the latest has come.
	attempts uint64
	stage    stage
	pauses   rules.Backoff
	// Each of these three is for one stage.
	helloAt time.Time
	awaited uint64
	stream  *stream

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
}

// stage is how far a shipper's attempt has come.
type stage int

const (
	// pausing says hello at helloAt.
	pausing stage = iota
	// greeting waits for the answer to its hello.
	greeting
	// preparing waits for the reply to the awaited step, and then says hello again.
	preparing
	// accepted has a stream.
	accepted
)

// undecided is a conflict that waits for an operator.
type undecided struct {
	incarnation, round uint64
	modesDiffer        bool
}

// newShipper is told why its predecessor failed, if it did. The status goes on
// saying so until a shipment is acknowledged.
func newShipper(c child, elide bool, level, peerLevel uint32, failure string, now time.Time) *Shipper {
	return &Shipper{
		child: c, elide: elide, level: level, peerLevel: peerLevel, helloAt: now, pauses: newBackoff(), counts: new(messages.ShippingCounts),
		blocked: failure, stuck: failure != "",
		// The receiver must not take an attempt of this shipper for one of its predecessor's.
		attempts: c.calls,
	}
}

// Step implements rules.Machine.
func (s *Shipper) Step(now time.Time, message proto.Message) {
	s.now = now
	switch m := message.(type) {
	case *messages.Permit:
		s.hasPermit = true
	case *messages.Reply:
		if s.stage != preparing || m.Id != s.awaited {
			return
		}
		if code, reason := outcomeOf(m); code == messages.Code_OK {
			s.pauseFor(0)
		} else {
			s.retry(reason)
		}
	case *messages.ReceiverReport:
		// An idle shipper would never learn of the conflict, so nobody could decide it at this site.
		if s.stage == accepted {
			s.retry("")
		}
	case *messages.LinkTraffic:
		if attempt := m.Message.Attempt; attempt == s.attempts || attempt == 0 {
			s.receive(m.Message)
		}
	}
}

// Flush implements rules.Machine.
func (s *Shipper) Flush(now time.Time) []rules.Effect {
	s.now = now
	if s.stage == accepted {
		if s.stream.wake(now); s.hasPermit {
			s.ship()
		}
	}
	// The report goes ahead of the hello, because the router passes on no answer
	// to a shipper that has not reported yet.
	s.report()
	if s.stage == pausing && !now.Before(s.helloAt) {
		s.greet()
	}
	return s.out.Take()
}

// Deadline implements rules.Machine.
func (s *Shipper) Deadline() time.Time {
	switch {
	case s.stage == pausing:
		return s.helloAt
	case s.stage == accepted && s.stream.pace == resting:
		return s.stream.restUntil
	}
	return time.Time{}
}

func (s *Shipper) greet() {
	s.stage, s.attempts = greeting, s.attempts+1
	s.send(&messages.LinkMessage{Attempt: s.attempts, Body: &messages.LinkMessage_TreeHello{TreeHello: s.state(true)}})
}

// endAttempt moves the number on, so that any later answer to the attempt is ignored.
func (s *Shipper) endAttempt(next stage) {
	s.stage, s.stream, s.attempts = next, nil, s.attempts+1
}

func (s *Shipper) pauseFor(pause time.Duration) {
	s.endAttempt(pausing)
	s.helloAt = s.now.Add(pause)
}

// retry ends the attempt, and says hello again after a pause.
func (s *Shipper) retry(reason string) {
	if s.pauseFor(s.pauses.Next()); reason != "" {
		s.blocked = reason
	}
}

// await ends the attempt, and says hello again once a step is committed.
func (s *Shipper) await(step *messages.LinkStep) {
	s.endAttempt(preparing)
	s.awaited = s.submit(step)
}

func (s *Shipper) note(level slog.Level, text, reason string) {
	s.out.Add(note(level, text, s.peer, s.tree, reason))
}

func (s *Shipper) receive(m *messages.LinkMessage) {
	ack := m.GetAck()
	switch {
	case ack != nil && m.Sequence == 0 && s.stage != accepted:
		s.welcomed(ack, m.State)
	case s.stage != accepted:
	case m.GetManifestReply() != nil:
		s.shipHeld(m.GetManifestReply())
	case ack == nil:
	case m.Sequence == offerSequence:
		s.negotiate(ack, s.stream.own.Mode)
	case ack.Status == messages.Ack_ACCEPTED:
		if landed, ok := s.stream.acknowledged(m.Sequence); ok {
			s.roundTrip = s.now.Sub(landed.sentAt)
		}
		s.blocked, s.stuck = "", false
		s.pauses.Reset()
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
	case accord.mismatch != "":
		s.retry(accord.mismatch)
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
		s.stage, s.stream = accepted, newStream(own, peer.Pairing.Cursor, min(s.level, s.peerLevel) > messages.FirstLevel)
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
		return cursor.Position > own.Head || isOfAnother(cursor, own.HeadTime, own.HeadStamp)
	}
	// Of a position that has left the feed, nothing can be said.
	read := reader{position: cursor.Position - 1}
	read.fill(must(s.Source.ReadFeed(s.tree, read.position, 1)))
	return len(read.backlog) > 0 && isOfAnother(cursor, timeOf(read.backlog[0].Encoded), read.backlog[0].Stamp)
}

// isOfAnother reports whether a cursor names some other record than the one at its position.
func isOfAnother(cursor *messages.Cursor, timestamp, stamp uint64) bool {
	return cursor.Time != timestamp || (cursor.Stamp != 0 && stamp != 0 && cursor.Stamp != stamp)
}

// report tells the router how the tree stands, and gives back the permit.
func (s *Shipper) report() {
	shipping := &messages.Shipping{
		Site: s.peer, Tree: s.tree, Reason: s.blocked,
		WireVersion: s.terms.version.Version, Downgraded: s.terms.version.Downgraded,
		Undecided: s.undecided.incarnation, PeerRound: s.undecided.round, ModesDiffer: s.undecided.modesDiffer,
	}
	report := &messages.ShipperReport{Connection: s.connection, Shipping: shipping}
	if s.terms.dictionary != nil {
		shipping.Dictionary = s.terms.dictionary.ID()
	}
	if st := s.stream; s.stage == accepted {
		shipping.State, shipping.LagMs = messages.LinkState_LINK_STREAMING, new(uint64(s.roundTrip.Milliseconds()))
		if shipping.Acknowledged, report.OldestStamp = st.progress(); !st.seeded() {
			shipping.State, shipping.Acknowledged = messages.LinkState_LINK_SEEDING, 0
		}
		report.InFlightBytes, report.WantsPermit = st.inFlightBytes(), st.pace == ready && !st.isFull()
	}
	if s.blocked != "" {
		shipping.State = messages.LinkState_LINK_BLOCKED
	}
	shipping.Counts, s.counts = s.counts, new(messages.ShippingCounts)
	report.ReturnsPermit, s.hasPermit = s.hasPermit, false
	s.out.Tell(rules.Links, report)
}
