package etcdapi

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const (
	// maxCalls bounds those in progress. Streams of watches are not among them, and have the node's own bound.
	maxCalls = 4096
	// Callers with no valid credentials have bounds of their own, so that they cannot shut the others out.
	maxStrangersCalls, maxStrangersStreams = 1024, 32
	strangersStreamLife                    = 15 * time.Second
)

// wire carries one call's messages, in gRPC or in JSON.
type wire interface {
	// receiveOnly reads the request of a call that has just one, within the caller's budget.
	receiveOnly(c *call, request proto.Message) (sizeBytes int, err error)
	// receiveNext returns io.EOF once the client has sent its last. It may run beside send.
	receiveNext(request proto.Message) error
	// send returns nil for a reply that needs no waiting for.
	send(c *call, reply proto.Message) (*parcel, error)
}

// call is one request or stream.
type call struct {
	server      *Server
	ctx         context.Context
	wire        wire
	credentials service.Credentials
	caller      service.Caller
	// requiresLeader is set if the client would rather fail than wait on a node that is cut off.
	requiresLeader bool
	// prepare, which may be nil, runs once the call has been admitted.
	prepare func(*call) error
	// countedIn is the server's count that it is one of, or nil.
	countedIn *atomic.Int64

	// requestBytes is the size of its only request, and replyBytes about that of what it has read.
	requestBytes, replyBytes int
	// last is its last reply, if that is still on its way.
	last *parcel
}

func (s *Server) newCall(ctx context.Context, w wire, credentials service.Credentials) *call {
	return &call{server: s, ctx: ctx, wire: w, credentials: credentials, caller: s.service.IdentifyPatient(credentials)}
}

// bareToken takes a token with or without HTTP's word for its kind.
func bareToken(header string) string { return strings.TrimPrefix(header, "Bearer ") }

// serve returns an error in etcd's words.
func (c *call) serve(m method) (err error) {
	began := time.Now()
	defer func() {
		calls := c.server.host.Calls
		if calls.EtcdCall(m.name, status.Code(err).String()); !m.streams {
			calls.EtcdCallTook(m.name, time.Since(began))
		}
		c.last.afterward(func() {
			c.caller.Close()
			c.uncount()
		})
	}()
	if m.streams {
		var cancel context.CancelCauseFunc
		c.ctx, cancel = context.WithCancelCause(c.ctx)
		defer cancel(nil)
		defer context.AfterFunc(c.server.draining, func() { cancel(rpctypes.ErrGRPCStopped) })()
		if c.caller.Lacks(service.Greet) {
			defer time.AfterFunc(strangersStreamLife, func() { cancel(rpctypes.ErrGRPCUserEmpty) }).Stop()
		}
	}
	err = c.admit(m)
	if err == nil && c.prepare != nil {
		err = c.prepare(c)
	}
	if err == nil {
		err = m.serve(c)
	}
	return c.statusOf(err)
}

func (c *call) admit(m method) error {
	if m.operation == service.Probe {
		return c.count(m)
	}
	if err := c.caller.AdmitTo(m.operation, c.server.config.Tree); err != nil {
		return err
	}
	return cmp.Or(c.count(m), c.checkLeader())
}

func (c *call) count(m method) error {
	counter, limit := &c.server.calls, int64(maxCalls)
	if m.operation == service.Probe && c.caller.Lacks(service.Greet) {
		if counter, limit = &c.server.strangersCalls, maxStrangersCalls; m.streams {
			counter, limit = &c.server.strangersStreams, maxStrangersStreams
		}
	}
	if c.countedIn = counter; counter.Add(1) > limit {
		return rpctypes.ErrGRPCRequestTooManyRequests
	}
	return nil
}

func (c *call) uncount() {
	if c.countedIn != nil {
		c.countedIn.Add(-1)
		c.countedIn = nil
	}
}

func (c *call) checkLeader() error {
	if c.requiresLeader && c.server.leaderless.Load() && !c.caller.Route().KnowsPrimary {
		return rpctypes.ErrGRPCNoLeader
	}
	return nil
}

func (c *call) receiveOnly(request proto.Message) (err error) {
	c.requestBytes, err = c.wire.receiveOnly(c, request)
	return err
}

// sendLast does not wait for the client. The call's budget is given back once that has the reply.
func (c *call) sendLast(reply proto.Message) (err error) {
	c.caller.Gathered(c.replyBytes)
	c.last, err = c.wire.send(c, reply)
	return err
}

// send returns once a reply has left memory, so that a slow client holds no more than one.
func (c *call) send(reply proto.Message) error {
	if err := c.sendLast(reply); err != nil || c.last == nil {
		return err
	}
	gone := make(chan struct{})
	c.last.afterward(func() { close(gone) })
	select {
	case <-gone:
		c.last = nil
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// dropReply follows the last send of what has been read.
func (c *call) dropReply() {
	c.replyBytes = 0
	c.caller.DropReply()
}

func (c *call) header(revision int64) *pb.ResponseHeader {
	route := c.caller.Route()
	return &pb.ResponseHeader{ClusterId: route.SiteID, MemberId: route.NodeID, Revision: revision, RaftTerm: raise(&c.server.term, route.Term)}
}

// receiveAll reads a stream's requests on a goroutine of its own, up to a number ahead of their use. The
// first channel is closed after the last, and the second then has any error but the client's end.
func receiveAll[Request any, P interface {
	*Request
	proto.Message
}](c *call, ahead int) (<-chan P, <-chan error) {
	requests, failed := make(chan P, ahead), make(chan error, 1)
	ctx, from := c.ctx, c.wire
	go func() {
		defer close(requests)
		for {
			request := P(new(Request))
			if err := from.receiveNext(request); err != nil {
				failed <- unlessEOF(err)
				return
			}
			// What waits must be small, and a request keeps the fields that it does not know.
			request.ProtoReflect().SetUnknown(nil)
			select {
			case requests <- request:
			case <-ctx.Done():
				failed <- context.Cause(ctx)
				return
			}
		}
	}()
	return requests, failed
}
