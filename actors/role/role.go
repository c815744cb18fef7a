// Package role holds the rules by which a node takes writes. It is not for import.
//
// What a node does with a call depends on the election actor's latest
// announcement. A primary admits batches, stamps them and gathers them into log
// entries. A follower passes them to the primary. With no primary, calls are
// refused at once: callers try again, and only they know for how long.
package role

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// Config is what the rules know about their node.
type Config struct {
	SiteID uint64
	Self   *messages.Peer
	Name   string
	// MinCopies is the fewest copies that this node acknowledges as primary.
	MinCopies uint32
	// MaxPendingBytes caps the writes that wait here. More are refused.
	MaxPendingBytes int
	// Patience is how long a call waits on another node before its outcome is
	// given as unknown. The caller then sends it again.
	Patience time.Duration
	// These go into each entry, so that every node applies by the primary's.
	FeedBytes    uint64
	TombstoneAge time.Duration
	// HistoryAge is 0 if only clients compact.
	HistoryAge time.Duration
}

// Rules is the role actor's rules.Machine.
type Rules struct {
	cfg  Config
	out  rules.Outbox
	now  time.Time
	news *messages.Announcement

	// At most one of these is set.
	primary  *primary
	follower *follower
}

// New returns the rules of a node that knows no primary yet.
func New(cfg Config) *Rules {
	return &Rules{cfg: cfg, news: &messages.Announcement{Reason: cfg.Name + " is starting"}}
}

// Step implements rules.Machine.
func (r *Rules) Step(now time.Time, message proto.Message) {
	r.now = now
	switch m := message.(type) {
	case *messages.Announcement:
		r.assume(m)
	case *messages.Call:
		r.call(m)
	case *messages.PeerMessage:
		r.receive(m)
	case *messages.PeerNews:
		if r.follower != nil && m.Peer.Id == r.follower.primary.Id {
			r.follower.abandon("the connection to the primary broke")
		}
	case *messages.Progress:
		if r.primary != nil && m.Term == r.news.Term {
			r.primary.progress(m)
		}
	case *messages.ProposalDropped:
		if r.primary != nil && m.Term == r.news.Term {
			r.primary.dropped(m.Id)
		}
	}
}

// Flush implements rules.Machine.
func (r *Rules) Flush(now time.Time) []rules.Effect {
	r.now = now
	if r.primary != nil {
		r.primary.flush()
	} else if r.follower != nil {
		r.follower.expire()
	}
	return r.out.Take()
}

// Deadline implements rules.Machine.
func (r *Rules) Deadline() time.Time {
	if r.primary != nil {
		return r.primary.deadline()
	} else if r.follower != nil {
		return r.follower.deadline()
	}
	return time.Time{}
}

// assume takes up the role that the election actor announces.
func (r *Rules) assume(news *messages.Announcement) {
	if r.primary != nil && (!news.Serving || news.Term != r.news.Term) {
		r.primary.abandon()
		r.primary = nil
	}
	if r.follower != nil && !proto.Equal(news.Primary, r.follower.primary) {
		r.follower.abandon("the primary was lost before it answered")
		r.follower = nil
	}
	r.news = news
	if news.Serving && r.primary == nil {
		r.primary = &primary{Rules: r, chores: chores{meta: news.Meta}, leaseTime: leaseTime{countedAt: r.now}}
	}
	if news.Primary != nil && r.follower == nil {
		r.follower = &follower{Rules: r, primary: news.Primary, pending: map[uint64]waiting{}}
	}
}

func (r *Rules) receive(m *messages.PeerMessage) {
	if m.SiteId != r.cfg.SiteID || m.To != r.cfg.Self.Id {
		return
	}
	if call := m.GetCall(); call.GetOrigin() != nil {
		r.call(call)
	} else if reply := m.GetReply(); reply != nil && r.follower != nil {
		r.follower.relay(reply)
	}
}

func (r *Rules) call(call *messages.Call) {
	switch fence := call.GetBatch().GetFence(); {
	case fence != nil && fence.SiteId == r.cfg.SiteID && (r.primary == nil || fence.Term != r.news.Term):
		r.refuse(call, messages.Code_DEPOSED, fmt.Sprintf("%s is not the primary of term %d", r.cfg.Name, fence.Term))
	case r.news.Level < messages.MaxLevel && call.Level() > messages.Level(r.news.Level):
		// A follower refuses it too, since its primary may run a release that would not.
		r.refuseForLevel(call)
	case r.primary != nil && call.GetBatch() != nil:
		r.primary.admit(call)
	case r.primary != nil && (call.GetLinkChange() != nil || call.GetLinkQuery() != nil):
		r.out.Tell(rules.Links, call)
	case r.primary != nil:
		r.out.Tell(rules.Election, call)
	case r.follower == nil:
		r.refuse(call, messages.Code_NO_PRIMARY, r.news.Reason)
	case call.Origin != nil:
		// One hop only: two nodes that each took the other for primary would loop.
		r.refuse(call, messages.Code_NO_PRIMARY, r.cfg.Name+" is no longer primary")
	default:
		r.follower.forward(call)
	}
}

func (r *Rules) answer(call *messages.Call, reply *messages.Reply) {
	r.out.Answer(r.cfg.SiteID, r.cfg.Self.Id, call, reply)
}

func (r *Rules) refuse(call *messages.Call, code messages.Code, reason string) {
	r.answer(call, &messages.Reply{Code: code, Reason: reason})
}

func (r *Rules) refuseForLevel(call *messages.Call) {
	if r.news.LevelHeld != "" {
		r.refuse(call, messages.Code_NEEDS_UPGRADE, r.news.LevelHeld)
	} else {
		r.refuse(call, messages.Code_NO_PRIMARY, cmp.Or(r.news.Reason, "the site raises its level once every member has caught up"))
	}
}

// waiting is a call that has been let in.
type waiting struct {
	*messages.Call
	bytes int
	since time.Time
}

// weigh refuses a call that would take pendingBytes over the cap.
func (r *Rules) weigh(call *messages.Call, pendingBytes int) (w waiting, fits bool) {
	w = waiting{Call: call, bytes: call.SizeVT() + messages.OpOverheadBytes*call.GetBatch().Ops(), since: r.now}
	if pendingBytes > 0 && pendingBytes+w.bytes > r.cfg.MaxPendingBytes {
		r.refuse(call, messages.Code_OVERLOADED, overloaded(r.cfg))
		return w, false
	}
	return w, true
}
