package kv

import (
	"cmp"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// PutOption is an option of [Tree.Put]: a [Condition], a [TTL], [WithLease] or a [WriteOption].
type PutOption interface{ applyToPut(*singleWrite) }

// DeleteOption is an option of [Tree.Delete] and [Tree.Touch]: a [Condition] or a [WriteOption].
type DeleteOption interface{ applyToDelete(*singleWrite) }

// ApplyOption is an option of [Tree.Apply]: a [WriteOption].
type ApplyOption interface{ applyToWrite(*write) }

// BatchPutOption is an option of [Batch.Put]: a [Condition], a [TTL] or [WithLease].
type BatchPutOption interface{ applyToOp(*messages.Op) error }

// write is a call's message and settings, as its options leave them.
type write struct {
	message   messages.Write
	minCopies int
	// err is from a bad option.
	err error
}

// singleWrite is a write of one op, laid out to take one allocation.
type singleWrite struct {
	write
	op  messages.Op
	ops [1]*messages.Op
}

// Condition is what must be true of a key for a write to take effect. Otherwise
// the write returns a [*ConditionError] and changes nothing.
type Condition struct {
	absent, present bool
	version         Version
	// lock makes it a condition on the lock's key, not on the write's.
	lock guard
}

// guard is what a lock's key has while one holder has it: a token, or else a version.
type guard struct {
	tree, key, token string
	version          Version
	isSet            bool
}

func (g guard) check() *messages.Op {
	op := &messages.Op{Kind: messages.Op_CHECK, Key: []byte(g.key), IfValue: []byte(g.token)}
	if g.token == "" {
		op.IfValue, op.IfVersion = nil, &messages.Version{Time: g.version.time, Writer: g.version.writer}
	}
	return op
}

func (g guard) checkTree(name string) error {
	if name != g.tree {
		return fmt.Errorf("%w: a lock's condition works only in its own tree, %q, or in a transaction", ErrInvalid, g.tree)
	}
	return nil
}

// IfVersion requires the key to have the given version. The zero Version is
// refused: use [IfAbsent].
func IfVersion(version Version) Condition { return Condition{version: version} }

// IfAbsent requires the key not to exist.
func IfAbsent() Condition { return Condition{absent: true} }

// IfPresent requires the key to exist, with any version.
func IfPresent() Condition { return Condition{present: true} }

func (c Condition) applyToOp(op *messages.Op) error {
	switch {
	case c.absent:
		op.IfAbsent = true
	case c.present:
		op.IfPresent = true
	case op.IfVersion != nil:
		return fmt.Errorf("%w: one operation can require only one version", ErrInvalid)
	default:
		op.IfVersion = &messages.Version{Time: c.version.time, Writer: c.version.writer}
	}
	return nil
}

func (c Condition) applyToPut(w *singleWrite) {
	if c.lock.isSet {
		w.message.Ops = append(w.message.Ops, c.lock.check())
		w.err = cmp.Or(w.err, c.lock.checkTree(w.message.Tree))
	} else if err := c.applyToOp(&w.op); err != nil {
		w.err = err
	}
}

func (c Condition) applyToDelete(w *singleWrite) { c.applyToPut(w) }

// Expiry is the option that [TTL] returns.
type Expiry struct{ ttl time.Duration }

// TTL has the key removed once ttl has passed, from [MinTTL] to [MaxTTL]: never
// early, and normally within 200 ms. It stays readable until it is removed.
//
// With an add, it removes this site's share of the counter, that long after its first such add.
func TTL(ttl time.Duration) Expiry { return Expiry{ttl} }

func (e Expiry) applyToOp(op *messages.Op) error {
	op.Ttl = uint64(e.ttl)
	return model.ValidateTTL(e.ttl, MinTTL)
}

func (e Expiry) applyToPut(w *singleWrite) { w.err = cmp.Or(w.err, e.applyToOp(&w.op)) }

func (e Expiry) applyToAdd(op *messages.Op) error { return e.applyToOp(op) }

// AddOption is an option of [TxnCounters.Add]: a [Bound] or a [TTL].
type AddOption interface{ applyToAdd(*messages.Op) error }

// Bound is what a counter must be after an add. Otherwise the write returns a
// [*ConditionError] and changes nothing. It holds within a site: linked sites can pass it together.
type Bound struct {
	limit int64
	upper bool
}

// AtLeast requires the counter to end at limit or above.
func AtLeast(limit int64) Bound { return Bound{limit, false} }

// AtMost requires the counter to end at limit or below.
func AtMost(limit int64) Bound { return Bound{limit, true} }

func (b Bound) applyToAdd(op *messages.Op) error {
	field := &op.AtLeast
	if b.upper {
		field = &op.AtMost
	}
	if *field != nil {
		return fmt.Errorf("%w: an add has at most one bound of each kind", ErrInvalid)
	}
	*field = &b.limit
	return nil
}

// WriteOption is an option of any write.
type WriteOption struct {
	minCopies      int
	idempotencyKey string
	err            error
}

// MinCopies has the write acknowledged only once n data nodes hold it, from 1 to
// 7. While the site cannot make that many copies, the write is refused with
// [ErrUnavailable]. It cannot lower the site's own setting.
func MinCopies(n int) WriteOption {
	return WriteOption{minCopies: n, err: model.ValidateCopies(n)}
}

// IdempotencyKey makes a write safe to repeat, from any process. For 10 minutes,
// the same write with the same key in the same tree changes nothing and gets the
// first one's version or failed condition; a different write gets
// [ErrIdempotencyMismatch]. The retries within one call need no key.
func IdempotencyKey(key string) WriteOption {
	if key == "" {
		return WriteOption{err: fmt.Errorf("%w: the idempotency key is empty", ErrInvalid)}
	}
	return WriteOption{idempotencyKey: key}
}

func (o WriteOption) applyToWrite(w *write) {
	switch {
	case o.err != nil:
		w.err = o.err
	case o.idempotencyKey != "":
		w.message.IdempotencyKey = []byte(o.idempotencyKey)
	default:
		w.minCopies = max(w.minCopies, o.minCopies)
	}
}

func (o WriteOption) applyToPut(w *singleWrite)    { o.applyToWrite(&w.write) }
func (o WriteOption) applyToDelete(w *singleWrite) { o.applyToWrite(&w.write) }
