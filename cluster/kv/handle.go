package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// handle is what trees of all modes have in common.
type handle struct {
	site binding.Site[Status]
	name string
	mode messages.Mode
}

// Name returns the tree's name.
func (h *handle) Name() string { return h.name }

// DeleteRange removes the keys in a range, and returns how many there were; in a
// tree of sets, how many members. The zero range is every key.
//
// It is many small writes, so it holds up no other, and is not atomic: a key that
// is put meanwhile may stay. If it stops midway the error is [ErrUnknownOutcome],
// and it may be repeated. It takes no [IdempotencyKey].
func (h *handle) DeleteRange(ctx context.Context, keys KeyRange, options ...WriteOption) (deleted int, err error) {
	start, end := keys.bounds()
	w := h.newWrite([]*messages.Op{{Kind: messages.Op_DELETE_RANGE, Key: start, End: end}}, options)
	if err = cmp.Or(w.err, model.ValidateWrite(&w.message)); err == nil {
		err = h.checkMode(ctx)
	}
	if err == nil {
		_, deleted, err = h.site.Sweep(ctx, &w.message, w.minCopies)
	}
	return deleted, h.wrap("delete a range", err)
}

// checkMode stands in for the check that the site leaves out of a range delete.
func (h *handle) checkMode(ctx context.Context) error {
	anyKey := &messages.ReadKey{Tree: h.name, Mode: h.mode, Key: []byte{0}}
	if h.mode == messages.Mode_MODE_SET {
		anyKey.Member = anyKey.Key
	}
	if _, err := h.site.Get(ctx, anyKey, false); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// get returns nil for an absent key.
func (h *handle) get(ctx context.Context, key, member string, options []GetOption) (*messages.KeyValue, error) {
	wanted := &messages.ReadKey{Tree: h.name, Mode: h.mode, Key: []byte(key), Member: []byte(member)}
	r := readOf(options)
	if err := r.checkPlain(); err != nil {
		return nil, h.wrap("get", err)
	}
	found, err := h.site.Get(ctx, wanted, r.stale)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return found, h.wrap("get", err)
}

// scanAs yields what convert makes of each row.
func scanAs[Row any](ctx context.Context, h *handle, s scan, convert func(*messages.KeyValue) Row) iter.Seq2[Row, error] {
	keys := &messages.KeyRange{Tree: h.name, Mode: h.mode, Reverse: s.reverse, Limit: s.limit, Revision: s.revision}
	keys.Start, keys.End = s.keys.bounds()
	request := &messages.ScanRequest{Stale: s.stale, Range: keys}
	return func(yield func(Row, error) bool) {
		err := s.err
		if err == nil {
			err = h.site.Scan(ctx, request, func(page []*messages.KeyValue) bool {
				for _, found := range page {
					if !yield(convert(found), nil) {
						return false
					}
				}
				return true
			})
		}
		if err != nil {
			var none Row
			yield(none, h.wrap("scan", err))
		}
	}
}

func (h *handle) newWrite(ops []*messages.Op, options []WriteOption) *write {
	w := new(write)
	w.message.Tree, w.message.Mode, w.message.Ops = h.name, h.mode, slices.Clip(ops)
	for _, option := range options {
		option.applyToWrite(w)
	}
	return w
}

// send makes a write, and returns all that the site says of it.
func (h *handle) send(ctx context.Context, verb string, w *write) (model.Result, error) {
	if w.err != nil {
		return model.Result{}, h.wrap(verb, w.err)
	}
	w.message.Tree, w.message.Mode = h.name, h.mode
	result, err := h.site.Write(ctx, &w.message, w.minCopies)
	if op, ok := errors.AsType[model.FailedOp](err); ok {
		err = &ConditionError{Key: string(w.message.Ops[op].Key)}
	}
	return result, h.wrap(verb, err)
}

func (h *handle) commit(ctx context.Context, verb string, w *write) (Result, error) {
	result, err := h.send(ctx, verb, w)
	return newResult(result), err
}

// commitOne makes a write of one op.
func (h *handle) commitOne(ctx context.Context, verb string, op *messages.Op, options []WriteOption) (Result, error) {
	return h.commit(ctx, verb, h.newWrite([]*messages.Op{op}, options))
}

func (h *handle) wrap(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s in tree %.*q: %w", verb, MaxTreeNameBytes+1, h.name, err)
}

func newResult(result model.Result) Result {
	if revision := result.More.GetRevision(); revision != 0 {
		return Result{Version: Version{time: uint64(revision)}, Copies: result.Copies, Revision: revision}
	}
	return Result{Version: Version{result.Time, result.Writer}, Copies: result.Copies}
}

// send makes a write that belongs to no one tree.
func send(ctx context.Context, site binding.Site[Status], w *write, options []WriteOption) (model.Result, error) {
	for _, option := range options {
		option.applyToWrite(w)
	}
	if w.err != nil {
		return model.Result{}, w.err
	}
	return site.Write(ctx, &w.message, w.minCopies)
}
