// Package refill makes a tree of a running site hold what one of a backup holds. It walks both
// in order, and sends only the differences, as ordinary writes. So links and watches follow as
// they do for any client, a key that is right is never touched, and a second run finishes a first.
package refill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

// A write is kept small enough to delay no other for long.
const maxOps, maxBytes = 1000, 512 << 10

// A TTL runs from when its write arrives, so a restored key's deadline is a little off.
const sameDeadline = time.Second

// Site is the part of a client that a refill needs.
type Site interface {
	Scan(ctx context.Context, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error
	Write(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error)
}

// Counts are of keys, or of members in a tree of sets.
type Counts struct {
	Written, Deleted, Unchanged uint64
	// Expired and Leased are the backup's that were left out.
	Expired, Leased uint64
	// Narrowed are registers that had several values, and were given the latest.
	Narrowed uint64
}

// Job is one refill.
type Job struct {
	Site Site
	// From is the backup's tree, and Into the name of the site's.
	From *messages.TreeInfo
	Into string
	// Now reads the site's clock.
	Now func() time.Time

	Counts
	// Begun is set once the site may have been changed.
	Begun bool
	held  heldKeys
	ops   []*messages.Op
	bytes int
}

// Run reads a backup that has been found whole.
func (j *Job) Run(ctx context.Context, backup io.Reader) (failure error) {
	j.held = heldKeys{site: j.Site, keys: &messages.KeyRange{Tree: j.Into, Mode: j.From.Mode}}
	var seen uint64
	stoppable := iofunc.Reader(func(data []byte) (int, error) {
		if failure != nil || seen == j.From.Keys {
			return 0, model.ErrEnough
		}
		return backup.Read(data)
	})
	_, _, err := state.VerifyTree(stoppable, j.From.Name, func(wanted *messages.KeyValue) {
		if seen++; failure == nil {
			failure = j.reach(ctx, wanted)
		}
	})
	if failure = cmp.Or(failure, model.UnlessEnough(err)); failure == nil {
		failure = j.reach(ctx, nil)
	}
	if failure != nil {
		return failure
	}
	return j.flush(ctx)
}

// reach deletes what the site has before one of the backup's keys, and then gives it that. Nil is the end.
func (j *Job) reach(ctx context.Context, wanted *messages.KeyValue) error {
	switch {
	case wanted.GetLease() != 0:
		j.Leased++ // Its holder has most likely gone, and nothing would ever remove it.
		return nil
	case wanted.GetDeadline() != 0 && j.timeLeft(wanted) < time.Millisecond:
		j.Expired++
		return nil
	}
	for {
		held, err := j.held.peek(ctx)
		if err != nil {
			return err
		}
		if held == nil || (wanted != nil && compare(j.From.Mode, held, wanted) > 0) {
			return j.put(ctx, wanted, nil)
		}
		if j.held.pop(); wanted != nil && compare(j.From.Mode, held, wanted) == 0 {
			return j.put(ctx, wanted, held)
		}
		if err := j.delete(ctx, held); err != nil {
			return err
		}
	}
}

func compare(mode messages.Mode, a, b *messages.KeyValue) int {
	if order := bytes.Compare(a.Key, b.Key); order != 0 || mode != messages.Mode_MODE_SET {
		return order
	}
	return bytes.Compare(a.Value, b.Value)
}

func (j *Job) timeLeft(entry *messages.KeyValue) time.Duration {
	return time.Unix(0, int64(entry.Deadline)).Sub(j.Now())
}

// delete spares a key with a lease, which is a live holder's.
func (j *Job) delete(ctx context.Context, held *messages.KeyValue) error {
	if held.Lease != 0 {
		return nil
	}
	if j.Deleted++; j.From.Mode == messages.Mode_MODE_SET {
		return j.add(ctx, &messages.Op{Kind: messages.Op_REMOVE, Key: held.Key, Value: held.Value})
	}
	return j.add(ctx, &messages.Op{Kind: messages.Op_DELETE, Key: held.Key})
}

// put replaces what the site holds, which may be nil, unless that is the same.
func (j *Job) put(ctx context.Context, wanted, held *messages.KeyValue) error {
	if wanted == nil {
		return nil
	}
	if held.GetLease() != 0 {
		j.Leased++ // It is a live holder's.
		return nil
	}
	if held != nil && held.Count == wanted.Count && time.Duration(held.Deadline-wanted.Deadline).Abs() < sameDeadline &&
		bytes.Equal(held.Value, wanted.Value) && slices.EqualFunc(held.Values, wanted.Values, bytes.Equal) {
		j.Unchanged++
		return nil
	}
	j.Written++
	op := &messages.Op{Key: wanted.Key, Value: wanted.Value}
	if wanted.Deadline != 0 {
		op.Ttl = uint64(min(max(j.timeLeft(wanted), time.Millisecond), model.MaxTTL))
	}
	switch j.From.Mode {
	case messages.Mode_MODE_COUNTER:
		op.Kind, op.Value, op.Amount = messages.Op_ADD, nil, wanted.Count
		return j.add(ctx, &messages.Op{Kind: messages.Op_DELETE, Key: wanted.Key}, op)
	case messages.Mode_MODE_SET:
		op.Kind = messages.Op_INSERT
	case messages.Mode_MODE_REGISTER:
		if op.Value = wanted.Values[len(wanted.Values)-1]; len(wanted.Values) > 1 {
			j.Narrowed++
		}
	}
	return j.add(ctx, op)
}

func (j *Job) add(ctx context.Context, ops ...*messages.Op) error {
	for _, op := range ops {
		j.ops, j.bytes = append(j.ops, op), j.bytes+op.SizeVT()
	}
	if len(j.ops) < maxOps && j.bytes < maxBytes {
		return nil
	}
	return j.flush(ctx)
}

func (j *Job) flush(ctx context.Context) error {
	write := &messages.Write{Tree: j.Into, Mode: j.From.Mode, Ops: j.ops}
	if j.ops, j.bytes = nil, 0; len(write.Ops) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepWait)
	defer cancel()
	_, err := j.Site.Write(ctx, write, 0)
	j.Begun = j.Begun || err == nil || errors.Is(err, model.ErrUnknownOutcome)
	return err
}
