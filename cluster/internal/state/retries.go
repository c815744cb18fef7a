package state

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxLaneCacheBytes = 4 << 20
	laneOverheadBytes = 96
)

func (a *applier) epoch() uint64 { return a.meta.Clock / epochNanos }

// advanceClock moves the clock on, and drops the retry records that this expires.
func (a *applier) advanceClock(now uint64) error {
	meta, from, to := a.meta, a.epoch(), now/epochNanos
	before := meta.Clock
	meta.Clock = now
	if to == from {
		return nil
	}
	// The horizon is a time that the clock really showed, not the epoch's edge.
	// A client that read the clock of a site idle for hours is then not refused.
	if to == from+1 {
		meta.ForgottenThrough = max(meta.ForgottenThrough, meta.EpochBegan)
	} else {
		meta.ForgottenThrough = before
	}
	meta.EpochBegan = before
	for _, space := range []byte{spaceLanes, spaceIdempotency} {
		if err := a.batch.DeleteSpan(store.Span{Lower: []byte{space}, Upper: appendNumberedPrefix(nil, space, to-1)}); err != nil {
			return err
		}
	}
	return nil
}

// tick gives a timestamp to a change that is no client's write.
func (a *applier) tick() error { return a.advanceClock(max(a.entry.Stamp, a.meta.Clock+1)) }

// applyOnce applies a batch unless its lane shows, or may have shown, that it came before.
func (a *applier) applyOnce(batch *messages.Batch) (*messages.BatchResult, messages.Code, error) {
	latest, found, err := a.findLane(batch.Lane)
	switch {
	case err != nil:
		return nil, 0, err
	case !found && batch.After < a.meta.ForgottenThrough:
		return new(messages.BatchResult), messages.Code_FORGOTTEN, nil
	case found && batch.Sequence < latest.sequence:
		return new(messages.BatchResult), messages.Code_UNKNOWN_OUTCOME, nil
	case found && batch.Sequence == latest.sequence:
		var stored messages.StoredLane
		err := store.Malformed(stored.UnmarshalVT(latest.row))
		return stored.Result, messages.Code_OK, err
	}

	result, err := a.applyBatch(batch)
	if err != nil {
		return nil, 0, err
	}
	row, err := (&messages.StoredLane{Sequence: batch.Sequence, Result: result}).MarshalVT()
	if err != nil {
		return nil, 0, err
	}
	a.lanes.put(batch.Lane, lane{epoch: a.epoch(), sequence: batch.Sequence, row: row})
	a.key = appendLaneKey(a.key[:0], a.epoch(), batch.Lane)
	return result, messages.Code_OK, a.batch.Set(a.key, row)
}

func (a *applier) findLane(id uint64) (lane, bool, error) {
	if cached, ok := a.lanes.byID[id]; ok {
		return cached, cached.epoch+1 >= a.epoch(), nil
	}
	// Every row in the uncommitted batch is in the cache, so the committed rows will do.
	for age := range min(a.epoch()+1, 2) {
		latest := lane{epoch: a.epoch() - age}
		a.key = appendLaneKey(a.key[:0], latest.epoch, id)
		found, err := a.batch.Committed.Get(a.key, func(row []byte) error {
			var stored messages.StoredLane
			err := stored.UnmarshalVT(row)
			latest.sequence, latest.row = stored.Sequence, bytes.Clone(row)
			return err
		})
		if found || err != nil {
			return latest, found, err
		}
	}
	return lane{}, false, nil
}

// passingRefusals are those that a retry must not be given again.
var passingRefusals = []messages.Code{messages.Code_DRAINED, messages.Code_OVERLOADED, messages.Code_NEEDS_UPGRADE, messages.Code_FORBIDDEN, messages.Code_READ_ONLY, messages.Code_REFUSED}

// idempotencyScope keeps the keys of a confined owner's transactions and grants apart from others'.
func idempotencyScope(write *messages.Write) string {
	if write.Tree == "" && write.Confined {
		return "@" + write.Owner // No tree has such a name.
	}
	return write.Tree
}

// applyIdempotent is applyWrite for a write with an idempotency key.
func (a *applier) applyIdempotent(write *messages.Write) (*messages.WriteException, error) {
	ops, err := (&messages.Write{Ops: write.Ops, Mode: write.Mode, Trees: write.Trees}).MarshalVT()
	if err != nil {
		return nil, err
	}
	fingerprint := sha256.Sum256(ops)

	first, err := a.findIdempotent(write)
	switch {
	case err != nil:
		return nil, err
	case first == nil:
	case !bytes.Equal(first.Fingerprint, fingerprint[:]):
		return &messages.WriteException{Code: messages.Code_IDEMPOTENCY_MISMATCH}, nil
	case first.Code == messages.Code_OK:
		return &messages.WriteException{Version: first.Version, Counts: first.Counts, Revision: first.Revision, Branches: first.Branches}, nil
	default:
		return &messages.WriteException{Code: first.Code, Op: first.Op, Mode: first.Mode, Revision: first.Revision}, nil
	}

	exception, err := a.applyWrite(write)
	if err != nil || slices.Contains(passingRefusals, exception.GetCode()) {
		return exception, err
	}
	a.key = appendIdempotencyKey(a.key[:0], a.epoch(), idempotencyScope(write), write.IdempotencyKey)
	return exception, a.batch.SetMessage(a.key, &messages.StoredIdempotency{
		Fingerprint: fingerprint[:],
		Version:     &messages.Version{Time: a.meta.Clock, Writer: a.meta.Incarnation()},
		Code:        exception.GetCode(),
		Op:          exception.GetOp(),
		Counts:      exception.GetCounts(),
		Mode:        exception.GetMode(),
		Revision:    exception.GetRevision(),
		Branches:    exception.GetBranches(),
	})
}

// findIdempotent returns the record of the write's key, or nil if none counts any more.
func (a *applier) findIdempotent(write *messages.Write) (*messages.StoredIdempotency, error) {
	for age := range min(a.epoch()+1, 2) {
		a.key = appendIdempotencyKey(a.key[:0], a.epoch()-age, idempotencyScope(write), write.IdempotencyKey)
		first := new(messages.StoredIdempotency)
		found, err := a.batch.Get(a.key, first.UnmarshalVT)
		if err != nil {
			return nil, err
		}
		if found && a.meta.Clock-first.Version.GetTime() < epochNanos {
			return first, nil
		}
	}
	return nil, nil
}

// lane is a lane's latest row.
type lane struct {
	epoch, sequence uint64
	row             []byte // An encoded StoredLane.
}

// laneCache holds the lanes that were written lately.
type laneCache struct {
	byID  map[uint64]lane
	bytes int
}

func (c *laneCache) put(id uint64, latest lane) {
	if old, ok := c.byID[id]; ok {
		c.bytes -= laneOverheadBytes + len(old.row)
	}
	c.byID[id] = latest
	c.bytes += laneOverheadBytes + len(latest.row)
}

// makeRoom empties a full cache. It may be called only while all rows are committed.
func (c *laneCache) makeRoom() {
	if c.byID == nil || c.bytes > maxLaneCacheBytes {
		*c = laneCache{byID: make(map[uint64]lane)}
	}
}

func checkLane(_ *Totals, row []byte) bool {
	var stored messages.StoredLane
	return stored.UnmarshalVTUnsafe(row) == nil && stored.Result != nil
}
