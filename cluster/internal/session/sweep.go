package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Sweep repeats a write whose one op is a range delete or a drop, until that is
// done. Its result is the last step's.
func (s *Session) Sweep(ctx context.Context, write *messages.Write, minCopies int) (last model.Result, deleted int, err error) {
	for op := write.Ops[0]; ; {
		if last, err = s.Write(ctx, write, minCopies); err != nil {
			return model.Result{}, deleted, stoppedAfter(deleted, err)
		}
		deleted += int(last.More.GetDeleted())
		if len(last.More.GetResume()) == 0 {
			return last, deleted, nil
		}
		write = &messages.Write{Tree: write.Tree, Ops: []*messages.Op{{Kind: op.Kind, Key: op.Key, End: op.End, Resume: last.More.Resume}}}
	}
}

// DeleteSet makes a write that deletes one set: at once if the set is small
// enough, and otherwise as a sweep.
func (s *Session) DeleteSet(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error) {
	result, err := s.Write(ctx, write, minCopies)
	if !errors.Is(err, model.ErrLargeSet) || len(write.IdempotencyKey) > 0 {
		return result, err
	}
	key := write.Ops[0].Key
	members := &messages.Op{Kind: messages.Op_DELETE_RANGE, Key: key, End: append(slices.Clip(key), 0)}
	result, _, err = s.Sweep(ctx, &messages.Write{Tree: write.Tree, Ops: []*messages.Op{members}}, minCopies)
	return result, err
}

// stoppedAfter makes err an unknown outcome if some keys have gone, since any
// other error promises that nothing has changed.
func stoppedAfter(deleted int, err error) error {
	if deleted == 0 {
		return err
	}
	progress := fmt.Sprintf("it stopped after %d deletes, and may be repeated", deleted)
	if late, ok := errors.AsType[*abandoned](err); ok {
		return gaveUp(model.ErrUnknownOutcome, progress, late.cause)
	}
	for _, cause := range []error{model.ErrClosed, model.ErrDeposed} {
		if errors.Is(err, cause) {
			return gaveUp(model.ErrUnknownOutcome, progress, cause)
		}
	}
	return fmt.Errorf("%w: %s: %s", model.ErrUnknownOutcome, progress, err.Error())
}
