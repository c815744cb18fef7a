package role

import (
	"maps"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// follower passes calls to one primary, and its replies back.
type follower struct {
	*Rules
	primary *messages.Peer

	pending      map[uint64]waiting
	pendingBytes int
	// nextExpiry is no later than when the oldest pending call runs out of patience.
	nextExpiry time.Time
}

func (f *follower) forward(call *messages.Call) {
	w, fits := f.weigh(call, f.pendingBytes)
	if !fits {
		return
	}
	f.pending[call.Id] = w
	f.pendingBytes += w.bytes
	if f.nextExpiry.IsZero() {
		f.nextExpiry = f.now.Add(f.cfg.Patience)
	}
	f.out.Send(f.primary.Address, &messages.PeerMessage{
		SiteId: f.cfg.SiteID, From: f.cfg.Self.Id, To: f.primary.Id,
		Body: &messages.PeerMessage_Call{Call: &messages.Call{Id: call.Id, Origin: f.cfg.Self, Request: call.Request}},
	})
}

func (f *follower) relay(reply *messages.Reply) {
	if w, ok := f.pending[reply.Id]; ok {
		delete(f.pending, reply.Id)
		f.pendingBytes -= w.bytes
		f.answer(w.Call, reply)
	}
}

// giveUp answers the calls that have waited since a time, or longer.
func (f *follower) giveUp(since time.Time, reason string) {
	f.nextExpiry = time.Time{}
	for _, id := range slices.Sorted(maps.Keys(f.pending)) {
		if w := f.pending[id]; !w.since.After(since) {
			f.relay(&messages.Reply{Id: id, Code: messages.Code_UNKNOWN_OUTCOME, Reason: reason})
		} else if expiry := w.since.Add(f.cfg.Patience); f.nextExpiry.IsZero() || expiry.Before(f.nextExpiry) {
			f.nextExpiry = expiry
		}
	}
}

func (f *follower) abandon(reason string) { f.giveUp(f.now, reason) }

func (f *follower) expire() {
	if !f.nextExpiry.IsZero() && !f.now.Before(f.nextExpiry) {
		f.giveUp(f.now.Add(-f.cfg.Patience), "the primary did not answer")
	}
}

func (f *follower) deadline() time.Time { return f.nextExpiry }
