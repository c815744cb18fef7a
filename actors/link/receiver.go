package link

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxCommittingBytes keeps a link's backlog from queueing ahead of the site's own writers.
	// It lets in three full frames, or many small ones, which then share an entry of the log.
	maxCommittingBytes = 5 * frameBytes / 2
	// A receiver whose commits take this long asks for less.
	loadedAfter        = 250 * time.Millisecond
	loadedBatchRecords = 256
	loadedPauseMillis  = 50
)

// Receiver applies one tree's shipments from one site.
type Receiver struct {
	child
	encoder codec.Encoder

	// waiting is bounded by the shipper's window, and still compressed.
	waiting         []*messages.LinkMessage
	committing      map[uint64]commit
	committingBytes int
	// refused is an attempt that has failed, whose later shipments are of no use.
	refused uint64
	loaded  bool

	// The router sends nothing until the first report, and counts a message as
	// waiting until a report includes it in finishedBytes.
	hasReported   bool
	finishedBytes int
	undecided     bool
}

func newReceiver(c child, encoder codec.Encoder) *Receiver {
	return &Receiver{child: c, encoder: encoder, committing: map[uint64]commit{}}
}

// commit is a message whose step is in the log.
type commit struct {
	*messages.LinkMessage
	since  time.Time
	weight int
}

// Step implements rules.Machine.
func (r *Receiver) Step(now time.Time, message proto.Message) {
	r.now = now
	switch m := message.(type) {
	case *messages.LinkTraffic:
		r.waiting = append(r.waiting, m.Message)
	case *messages.Reply:
		if done, ok := r.committing[m.Id]; ok {
			delete(r.committing, m.Id)
			r.committingBytes -= done.weight
			r.loaded = now.Sub(done.since) >= loadedAfter
			r.committed(done.LinkMessage, m)
		}
	}
}

// Flush implements rules.Machine.
func (r *Receiver) Flush(now time.Time) []rules.Effect {
	r.now = now
	for len(r.waiting) > 0 && len(r.committing) < maxInFlight && r.committingBytes < maxCommittingBytes {
		m := r.waiting[0]
		// The answer to a hello must have the cursor that all before it lead to.
		if m.GetTreeHello() != nil && len(r.committing) > 0 {
			break
		}
		r.waiting[0], r.waiting = nil, r.waiting[1:]
		r.take(m)
	}
	if !r.hasReported || r.finishedBytes > 0 {
		r.out.Tell(rules.Links, &messages.ReceiverReport{Connection: r.connection, Tree: r.tree, FinishedBytes: uint64(r.finishedBytes), Undecided: r.undecided})
		r.hasReported, r.finishedBytes, r.undecided = true, 0, false
	}
	return r.out.Take()
}

// Deadline implements rules.Machine.
func (*Receiver) Deadline() time.Time { return time.Time{} }

func (r *Receiver) take(m *messages.LinkMessage) {
	if m.Attempt == r.refused {
		r.finish(m)
		return
	}
	switch body := m.Body.(type) {
	case *messages.LinkMessage_TreeHello:
		r.greet(m, true)
	case *messages.LinkMessage_Shipment:
		if delivery, weight, err := r.unpack(m); err != nil {
			r.refuse(m, err)
		} else {
			r.commit(m, &messages.LinkStep{Step: &messages.LinkStep_Delivery{Delivery: delivery}}, weight)
		}
	case *messages.LinkMessage_Manifest:
		if held, err := codec.AnswerManifest(body.Manifest, r.lookUp); err != nil {
			r.refuse(m, err)
		} else {
			r.reply(m, &messages.LinkMessage{Body: &messages.LinkMessage_ManifestReply{ManifestReply: held}})
		}
	case *messages.LinkMessage_Offer:
		if _, err := codec.AcceptOffer(body.Offer); err != nil {
			r.reply(m, r.acknowledge(nil, err))
		} else {
			r.commit(m, &messages.LinkStep{Step: &messages.LinkStep_Dictionary{Dictionary: &messages.StoredDictionary{Id: body.Offer.Id, Data: body.Offer.Data}}}, len(body.Offer.Data))
		}
	default:
		r.refuse(m, fmt.Errorf("%w: %s does not know this message", codec.ErrUnsupported, r.Site))
	}
}

func (r *Receiver) lookUp(key []byte) ([]byte, bool, error) {
	// A tree of another mode holds no such value either.
	found, _ := r.Source.Get(&messages.ReadKey{Tree: r.tree, Key: key})
	return found.GetValue(), found != nil, nil
}

func (r *Receiver) commit(m *messages.LinkMessage, step *messages.LinkStep, weight int) {
	r.committing[r.submit(step)] = commit{m, r.now, weight}
	r.committingBytes += weight
}

func (r *Receiver) greet(hello *messages.LinkMessage, mayPair bool) {
	own := r.state(true)
	var refusal error
	switch accord := r.reconcile(own, hello.GetTreeHello()); {
	case accord.mismatch != "":
		// With no state beside it, even release 1 shows the reason.
		r.reply(hello, r.acknowledge(nil, errors.New(accord.mismatch)))
		return
	case accord.conflict != "":
		refusal, r.undecided = errors.New(accord.conflict), true
	case accord.pair != nil && mayPair:
		r.commit(hello, &messages.LinkStep{Step: &messages.LinkStep_Pair{Pair: accord.pair}}, 0)
		return
	case accord.pair != nil:
		refusal = codec.ErrWrongCursor
	}
	answer := r.acknowledge(own.Pairing.GetCursor(), refusal)
	answer.State = own
	r.reply(hello, answer)
}

func (r *Receiver) committed(m *messages.LinkMessage, outcome *messages.Reply) {
	var refusal error
	switch code, reason := outcomeOf(outcome); code {
	case messages.Code_OK:
	case messages.Code_WRONG_CURSOR, messages.Code_DEPOSED, messages.Code_NO_PRIMARY, messages.Code_UNKNOWN_OUTCOME:
		// Nothing is wrong with the tree, and the answer to the next hello says what has landed.
		refusal = codec.ErrWrongCursor
	case messages.Code_VALUE_CHANGED:
		refusal = codec.ErrValueChanged
	default:
		r.loaded = r.loaded || code == messages.Code_OVERLOADED
		refusal = fmt.Errorf("%s cannot take it: %s", r.Site, cmp.Or(reason, code.String()))
	}
	switch {
	case m.GetOffer() != nil:
		r.reply(m, r.acknowledge(nil, refusal))
	case refusal != nil:
		r.refuse(m, refusal)
	case m.GetTreeHello() != nil:
		r.greet(m, false)
	default:
		r.reply(m, r.acknowledge(m.GetShipment().After, nil))
	}
}

func (r *Receiver) acknowledge(cursor *messages.Cursor, refusal error) *messages.LinkMessage {
	ack := r.Codec.Acknowledge(cursor, refusal)
	if r.loaded {
		ack.BatchRecords, ack.PauseMs = new(uint32(loadedBatchRecords)), new(uint32(loadedPauseMillis))
	}
	return &messages.LinkMessage{Body: &messages.LinkMessage_Ack{Ack: ack}}
}

func (r *Receiver) refuse(m *messages.LinkMessage, refusal error) {
	r.refused = m.Attempt
	r.reply(m, r.acknowledge(r.state(false).Pairing.GetCursor(), refusal))
}

func (r *Receiver) reply(to, answer *messages.LinkMessage) {
	answer.Attempt, answer.Sequence = to.Attempt, to.Sequence
	r.send(answer)
	r.finish(to)
}

// finish must be called exactly once for each message.
func (r *Receiver) finish(m *messages.LinkMessage) { r.finishedBytes += m.SizeVT() }
