package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Unserved is an attempt that the node did not serve, with its reply. It matches what
// [model.ReplyError] makes of that reply.
type Unserved struct{ Reply *messages.Reply }

func (u Unserved) Error() string { return u.Unwrap().Error() }
func (u Unserved) Unwrap() error { return model.ReplyError(u.Reply) }

// NotServing returns the error that sends a client to another node, or has it try
// again, because of cause.
func NotServing(cause error) error {
	return Unserved{&messages.Reply{Code: messages.Code_NOT_SERVING, Reason: cause.Error()}}
}

// nodeError makes a node's error [Unserved], unless every node would give it.
func nodeError(err error) error {
	if err == nil || slices.ContainsFunc(everyNodesErrors, func(kind error) bool { return errors.Is(err, kind) }) {
		return err
	}
	return NotServing(err)
}

var everyNodesErrors = []error{model.ErrWrongMode, model.ErrTrimmed, model.ErrTooLarge, model.ErrNeedsUpgrade, model.ErrFutureRevision, model.ErrImporting}

// barrier returns once the node's own copy has every write acknowledged before the call.
func (s *Service) barrier(ctx context.Context) error {
	if reply := s.config.Node.Call(ctx, messages.BarrierCall()); reply.Code != messages.Code_OK {
		return Unserved{reply}
	}
	return nil
}

// reader makes single attempts to read the node's own copy. Its exported methods are
// as [session.Backend] describes them.
type reader struct {
	service *Service
	// await returns once the copy may be read, which takes a barrier unless stale is set.
	await func(ctx context.Context, by time.Time, stale bool) error
}

// getEach reads keys after one barrier, until found returns false. A key's own error is
// a [model.WrongMode], or what check says of it, and does not fail the others.
func (r reader) getEach(ctx context.Context, by time.Time, keys []*messages.ReadKey, stale bool, check func(*messages.ReadKey) error, found func(*messages.KeyValue, error) bool) error {
	if err := r.await(ctx, by, stale); err != nil {
		return err
	}
	_, err := buildReply(ctx, r.service.budgets.gets, func() (none struct{}, foundBytes int, _ error) {
		for _, key := range keys {
			var entry *messages.KeyValue
			err := check(key)
			if err == nil {
				if entry, err = r.service.config.Node.Get(key); err != nil && !errors.Is(err, model.ErrWrongMode) {
					return none, 0, nodeError(err)
				}
			}
			if foundBytes += entry.SizeVT(); !found(entry, err) {
				break
			}
		}
		return none, foundBytes, nil
	})
	return err
}

// checked is for a key that has been let through already.
func checked(*messages.ReadKey) error { return nil }

func (r reader) Get(ctx context.Context, by time.Time, key *messages.ReadKey, stale bool) (entry *messages.KeyValue, err error) {
	var wrongMode error
	err = r.getEach(ctx, by, []*messages.ReadKey{key}, stale, checked, func(found *messages.KeyValue, err error) bool {
		entry, wrongMode = found, err
		return true
	})
	return entry, cmp.Or(err, wrongMode)
}

func (r reader) Lookup(ctx context.Context, by time.Time, request *messages.LookupRequest) (*messages.Lookup, error) {
	if err := r.await(ctx, by, request.Stale); err != nil {
		return nil, err
	}
	turns := r.service.budgets.gets
	if query := request.History; len(query.GetEnd()) > 0 {
		turns = r.service.budgets.rows.all // A range may have millions of keys to count.
	} else if request.LeaseTree != "" || request.Leases != nil {
		turns = r.service.budgets.censuses
	}
	return buildReply(ctx, turns, func() (*messages.Lookup, int, error) {
		found, err := r.service.config.Node.Lookup(request)
		return found, found.SizeVT(), nodeError(err)
	})
}

func (r reader) Trees(ctx context.Context, by time.Time) ([]*messages.TreeInfo, error) {
	if err := r.await(ctx, by, false); err != nil {
		return nil, err
	}
	return r.service.ownTrees(ctx)
}

func (s *Service) ownTrees(ctx context.Context) ([]*messages.TreeInfo, error) {
	return buildReply(ctx, s.budgets.censuses, func() ([]*messages.TreeInfo, int, error) {
		trees, err := s.config.Node.Trees()
		return trees, (&messages.ClientAnswer{Trees: trees}).SizeVT(), nodeError(err)
	})
}

func (r reader) Scan(ctx context.Context, by time.Time, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	if err := r.await(ctx, by, request.Stale); err != nil {
		return err
	}
	cursor, err := r.service.config.Node.Scan(request.Range)
	if err != nil {
		return nodeError(err)
	}
	defer cursor.Close()
	relay := relayOf(ctx, request.Range.Tree)
	for begun := false; ; {
		if err := r.interrupted(ctx); err != nil {
			return model.CutShort{Cause: err}
		}
		again := false
		err := relay(model.Rows, func() error {
			if again {
				cursor.Rewind()
			}
			entries, err := cursor.Next()
			if err != nil {
				return err
			}
			if again, begun = true, true; len(entries) == 0 || !page(entries) {
				return model.ErrEnough
			}
			return nil
		})
		if err != nil {
			return streamError(model.UnlessEnough(err), begun)
		}
	}
}

func (r reader) Watch(ctx context.Context, by time.Time, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	if err := r.await(ctx, by, false); err != nil {
		return err
	}
	err := r.service.config.Node.Watch(ctx, request, relayOf(ctx, request.Tree), page)
	return streamError(err, errors.Is(err, errBrokenOff))
}

func (r reader) Backup(ctx context.Context, by time.Time, w io.Writer, request *messages.BackupRequest) error {
	asOf := time.Now()
	if err := r.await(ctx, by, false); err != nil {
		return err
	}
	var (
		begun    bool
		writeErr error
	)
	err := r.service.config.Node.Backup(iofunc.Writer(func(data []byte) (n int, err error) {
		begun = true
		if err := r.interrupted(ctx); err != nil {
			return 0, err
		}
		n, writeErr = w.Write(data)
		return n, writeErr
	}), request, asOf, relayOf(ctx, ""))
	return cmp.Or(writeErr, streamError(err, begun))
}

func (r reader) interrupted(ctx context.Context) error {
	if r.service.closed.Load() {
		return model.ErrClosed
	}
	return ctx.Err()
}

// streamError lets a stream be tried again only if none of it has been passed on.
func streamError(err error, begun bool) error {
	if err != nil && begun {
		return model.CutShort{Cause: err}
	}
	return nodeError(err)
}
