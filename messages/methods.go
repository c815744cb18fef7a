package messages

import (
	"math"
	"path"
	"slices"
	"time"
)

// Stores reports whether a write adds to the state, as opposed to only checking
// or removing.
func (w *Write) Stores() bool {
	return slices.ContainsFunc(w.Ops, func(op *Op) bool {
		return op.Kind == Op_PUT || op.Kind == Op_ADD || op.Kind == Op_INSERT || op.Kind == Op_IMPORT
	})
}

// HasCondition reports whether an op depends on what its key holds.
func (op *Op) HasCondition() bool {
	return op.IfAbsent || op.IfPresent || op.IfVersion != nil || op.IfValue != nil
}

// TreeOf returns the tree that one of a write's ops is for, and its mode. The name is empty if there is none.
func (w *Write) TreeOf(op *Op) (name string, mode Mode) {
	if int64(op.Tree) < int64(len(w.Trees)) {
		return w.Trees[op.Tree].Name, w.Trees[op.Tree].Mode
	}
	return w.Tree, w.Mode
}

// IsForLease reports whether an op is about a lease itself, and so about no tree.
func (op *Op) IsForLease() bool { return op.Kind >= Op_GRANT && op.Kind <= Op_REVOKE }

// LeaseID returns the id of the lease that a write granted. It is above 0, and fits an int64.
func LeaseID(time, writer uint64) uint64 { return max(1, (time^writer)&math.MaxInt64) }

// Incarnation returns the writer of the site's own writes.
func (m *StateMeta) Incarnation() uint64 { return m.GetMembership().GetIncarnation() ^ m.GetRenewal() }

// Weight is how many writes a batch counts as in a member's lag.
func (b *Batch) Weight() uint64 {
	return uint64(len(b.Writes) + len(b.LinkStep.GetDelivery().GetRecords()))
}

// Covers reports whether a link, which may be nil, ships a tree.
func (l *LinkSettings) Covers(tree string) bool {
	return MatchesAny(l.GetTrees(), tree) || l.CoversOneWay(tree)
}

// CoversOneWay reports whether it does so in one direction only.
func (l *LinkSettings) CoversOneWay(tree string) bool {
	return MatchesAny(l.GetSend(), tree) || MatchesAny(l.GetReceive(), tree)
}

// HasOneWayTrees reports whether a link, which may be nil, could do so for any tree.
func (l *LinkSettings) HasOneWayTrees() bool { return len(l.GetSend())+len(l.GetReceive()) > 0 }

// MatchesAny reports whether a tree's name fits one of the globs.
func MatchesAny(globs []string, tree string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := path.Match(glob, tree) // A bad glob is refused when it is given.
		return matches
	})
}

// BarrierCall returns a new call for a barrier.
func BarrierCall() *Call { return &Call{Request: &Call_Barrier{Barrier: new(Barrier)}} }

// LinkQueryCall returns a new call for a report on the links.
func LinkQueryCall() *Call { return &Call{Request: &Call_LinkQuery{LinkQuery: new(LinkQuery)}} }

// ExpiryLateness returns how long the most overdue key has been due, or 0.
func (m *StateMeta) ExpiryLateness(now time.Time) time.Duration {
	if m.GetNextExpiry() == 0 {
		return 0
	}
	return max(0, now.Sub(time.Unix(0, int64(m.NextExpiry))))
}

// OpOverheadBytes is roughly what an op takes in memory beyond its encoding.
const OpOverheadBytes = 128

// Ops counts those of all the batch's writes.
func (b *Batch) Ops() (ops int) {
	for _, write := range b.GetWrites() {
		ops += len(write.Ops)
	}
	return ops
}

// MustLift reports whether the site has been restored or recovered since its history trees were last written.
func (m *StateMeta) MustLift() bool {
	return m.GetHistories() != nil && m.Histories.SiteId != m.Membership.GetSiteId()
}

// AgeDue returns when a history whose oldest revision was made at a time is next compacted by its
// age, or 0 for never. It is a little late, so that each compaction has more to do than one revision.
func AgeDue(oldest uint64, age time.Duration) uint64 {
	if oldest == 0 || age <= 0 {
		return 0
	}
	return oldest + uint64(age) + uint64(min(age/16, time.Minute))
}
