package etcdapi

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxWriteBytes = model.MaxHistoryValueBytes
	// trimmedPause is how often a physical compaction looks whether it is done.
	overloadedPause, trimmedPause = 10 * time.Millisecond, 50 * time.Millisecond
)

// write makes one write to the tree. It waits out pushback, since etcd's clients do not.
func (c *call) write(caller *service.Caller, ops ...*messages.Op) (result model.Result, err error) {
	if c.requestBytes > maxWriteBytes {
		return result, rpctypes.ErrGRPCRequestTooLarge
	}
	write := &messages.Write{Tree: c.server.config.Tree, Mode: messages.Mode_MODE_HISTORY, Ops: ops}
	_, hasDeadline := c.ctx.Deadline()
	for waited := time.Duration(0); ; waited += overloadedPause {
		result, err = caller.Write(c.ctx, write, 0)
		if !errors.Is(err, model.ErrOverloaded) || errors.Is(err, model.ErrUnknownOutcome) || (!hasDeadline && waited > session.DefaultWait) || !c.pause(overloadedPause) {
			break
		}
	}
	raise(&c.server.acknowledged, result.More.GetRevision())
	return result, err
}

// pause reports whether the call has lasted through it.
func (c *call) pause(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-c.ctx.Done():
		return false
	}
}

func (c *call) put(r *pb.PutRequest) (*pb.PutResponse, error) {
	reply, err := c.writeAlone(&pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: r}})
	if err != nil {
		return nil, err
	}
	put := reply.GetResponsePut()
	put.Header = c.header(put.Header.Revision)
	return put, nil
}

func (c *call) deleteRange(r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	reply, err := c.writeAlone(&pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: r}})
	if err != nil {
		return nil, err
	}
	deleted := reply.GetResponseDeleteRange()
	deleted.Header = c.header(deleted.Header.Revision)
	return deleted, nil
}

func (c *call) writeAlone(op *pb.RequestOp) (*pb.ResponseOp, error) {
	if err := checkOp(op, 0); err != nil {
		return nil, err
	}
	result, err := c.write(&c.caller, appendOp(nil, op)...)
	if err != nil {
		return nil, err
	}
	steps := []step{{op, new(pb.ResponseOp)}}
	if err := c.answerSteps(steps, result.More); err != nil {
		return nil, tookEffect(err)
	}
	return steps[0].reply, nil
}

func (c *call) compact(r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	result, err := c.write(&c.caller, &messages.Op{Kind: messages.Op_COMPACT, History: &messages.HistoryOp{Revision: r.Revision}})
	for waits := r.Physical; waits && err == nil; {
		if !c.pause(trimmedPause) {
			return nil, context.Cause(c.ctx)
		}
		var now *messages.Revisions
		now, err = c.revisions(linearizable)
		waits = now.GetTrimmed() < r.Revision
	}
	if err != nil {
		return nil, err
	}
	return &pb.CompactionResponse{Header: c.header(result.More.GetRevision())}, nil
}
