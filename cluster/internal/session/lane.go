package session

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// runLane sends the queue's batches, one at a time, until the queue is closed.
func (q *queue) runLane() {
	s := q.session
	lane := rand.Uint64() | 1
	for sequence := uint64(1); ; sequence++ {
		f := q.take()
		if f == nil {
			return
		}
		q.send(f, &messages.Batch{
			Lane:      lane,
			Sequence:  sequence,
			After:     max(s.clock.Load(), s.backend.Clock()),
			Writes:    f.writes,
			MinCopies: q.minCopies,
			Fence:     q.fence,
		})
		f.cancel()
	}
}

// send makes attempts until the flight is finished or back in the queue.
func (q *queue) send(f *flight, batch *messages.Batch) {
	pauses, patience := newBackoff(), newPatience()
	limit := patience.Next()
	for {
		ctx, cancel := context.WithTimeout(f.ctx, limit)
		reply, err := q.session.backend.Call(ctx, &messages.Call{Request: &messages.Call_Batch{Batch: batch}})
		if ctx.Err() != nil {
			limit = patience.Next()
		}
		cancel()
		q.session.observeClock(reply.GetClock())

		code := reply.GetCode()
		switch {
		case err != nil && f.unknown:
			q.fail(f, unknownAfter(err))
		case err != nil:
			q.fail(f, err)
		case code == messages.Code_OK:
			q.finish(f, outcomes(batch, reply))
		case code == messages.Code_FORGOTTEN && f.unknown:
			q.fail(f, unknownAfter(errors.New("the site had dropped its record of that time")))
		case code == messages.Code_DEPOSED && f.unknown:
			q.fail(f, unknownAfter(model.ErrDeposed))
		case code == messages.Code_UNKNOWN_OUTCOME || f.unknown:
			q.freeze(f, model.ReasonOf(reply))
			if sleep(f.ctx, pauses.Next()) {
				continue
			}
			// Either every caller has gone and nobody sees this, or it is true.
			q.fail(f, unknownAfter(model.ErrClosed))
		default:
			refusal := model.ReplyError(reply)
			if reason, again := errors.AsType[model.Transient](refusal); again {
				q.putBack(f, string(reason))
			} else {
				q.fail(f, refusal)
			}
		}
		return
	}
}

// outcomes reads each write's outcome from the reply to a batch that was applied.
func outcomes(batch *messages.Batch, reply *messages.Reply) func(write int) outcome {
	result := reply.GetResult()
	var exceptions map[int]*messages.WriteException
	if listed := result.GetExceptions(); len(listed) > 0 {
		exceptions = make(map[int]*messages.WriteException, len(listed))
		for _, e := range listed {
			exceptions[int(e.Write)] = e
		}
	}
	copies := int(reply.Copies)
	return func(write int) outcome {
		e := exceptions[write]
		if e.GetCode() != messages.Code_OK {
			return outcome{err: model.RefusalOf(batch.Writes[write], e)}
		}
		done := model.Result{Time: result.GetFirstTime() + uint64(write), Writer: result.GetWriter(), Copies: copies}
		if first := e.GetVersion(); first != nil {
			done.Time, done.Writer = first.Time, first.Writer
		}
		if len(e.GetCounts()) > 0 || e.GetDeleted() > 0 || len(e.GetResume()) > 0 || e.GetTtl() > 0 || e.GetRevision() > 0 {
			done.More = e
		}
		return outcome{result: done}
	}
}
