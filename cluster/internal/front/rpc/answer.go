package rpc

import (
	"errors"
	"net/http"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// answer sends a whole answer, with the node's route.
func answer(w http.ResponseWriter, r *front.Request, answer *messages.ClientAnswer) error {
	answer.Route = routeOf(r)
	return sendFrame(w, r, answer)
}

func sendFrame(w http.ResponseWriter, r *front.Request, answer *messages.ClientAnswer) error {
	frame, err := rpcwire.Frame(answer)
	if err != nil {
		return err
	}
	return front.Send(w, r, rpcwire.ContentType, frame)
}

func routeOf(r *front.Request) *messages.NodeRoute {
	route := r.Caller.Route()
	return &messages.NodeRoute{
		NodeId: route.NodeID, SiteId: route.SiteID, Term: route.Term, Clock: route.Clock,
		Witness: route.Witness, Primary: route.Primary, KnowsPrimary: route.KnowsPrimary, Stopped: route.Stopped,
	}
}

// replyOf returns the reply that stands for err, or nil if err is nil or is sent as a problem.
func replyOf(err error) *messages.Reply {
	if unserved, ok := errors.AsType[service.Unserved](err); ok {
		return forClient(unserved.Reply)
	}
	// Release 1's client shows the reason in a reply whose code it does not know. It
	// takes a problem that it does not know for a wrong address, and keeps trying.
	if errors.Is(err, model.ErrNeedsUpgrade) {
		reason := strings.TrimPrefix(err.Error(), model.ErrNeedsUpgrade.Error()+": ")
		return &messages.Reply{Code: messages.Code_NEEDS_UPGRADE, Reason: reason}
	}
	return nil
}

// forClient leaves out what only routes a reply between nodes.
func forClient(reply *messages.Reply) *messages.Reply {
	return &messages.Reply{
		Code: reply.Code, Reason: reply.Reason, Result: reply.Result,
		Copies: reply.Copies, Clock: reply.Clock, Target: reply.Target, Links: reply.Links,
	}
}
