package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpc"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// callTimeout frees a request whose client has vanished without closing. It is
	// longer than a client ever waits for one attempt.
	callTimeout = 40 * time.Second
	// mergedReplyBytes of values end the answer to a merged read.
	mergedReplyBytes = 2 << 20
)

func (a *api) rpcHello(w http.ResponseWriter, _ *request) error {
	return a.answer(w, &messages.ClientAnswer{})
}

func (a *api) rpcStatus(w http.ResponseWriter, r *request) error {
	status, err := a.Status(r.Context())
	if err != nil {
		return a.answer(w, notServing(err))
	}
	encoded, err := json.Marshal(status)
	if err != nil {
		return err
	}
	return a.answer(w, &messages.ClientAnswer{StatusJson: encoded})
}

func (a *api) rpcWrite(w http.ResponseWriter, r *request) error {
	body, err := a.readBody(w, r, "the request", rpc.MaxRequestBytes)
	if err != nil {
		return err
	}
	batch, err := decodeBatch(body)
	if err != nil {
		return err
	}
	return a.forward(w, r, &messages.Call{Request: &messages.Call_Batch{Batch: batch}})
}

func (a *api) rpcFailover(w http.ResponseWriter, r *request) error {
	failover := new(messages.Failover)
	if err := a.readMessage(w, r, failover); err != nil {
		return err
	}
	return a.forward(w, r, &messages.Call{Request: &messages.Call_Failover{Failover: failover}})
}

func (a *api) rpcMember(w http.ResponseWriter, r *request) error {
	change := new(messages.MemberChange)
	if err := a.readMessage(w, r, change); err != nil {
		return err
	}
	if change.Action < messages.MemberChange_REMOVE || change.Action > messages.MemberChange_DEMOTE || change.Name == "" {
		return invalid("a change of members needs a known action and a name")
	}
	return a.forward(w, r, &messages.Call{Request: &messages.Call_MemberChange{MemberChange: change}})
}

func (a *api) rpcLink(w http.ResponseWriter, r *request) error {
	change := new(messages.LinkChange)
	if err := a.readMessage(w, r, change); err != nil {
		return err
	}
	switch resolve := change.GetResolve(); {
	case hasUnknownFields(change.GetAdd()) || hasUnknownFields(resolve):
		return errUnknownFields
	case change.Change == nil:
		return invalid("the request holds no change of links")
	case resolve.GetPeerIncarnation() != 0 || resolve.GetRound() != 0:
		return invalid("only the primary says which incarnation and round a resolution is for")
	}
	return a.forward(w, r, &messages.Call{Request: &messages.Call_LinkChange{LinkChange: change}})
}

func (a *api) rpcLinks(w http.ResponseWriter, r *request) error {
	return a.answer(w, &messages.ClientAnswer{Reply: forClient(a.call(r, messages.LinkQueryCall()))})
}

func (a *api) rpcRead(w http.ResponseWriter, r *request) error {
	body, err := a.readBody(w, r, "the request", rpc.MaxRequestBytes)
	if err != nil {
		return err
	}
	read, err := decodeRead(body)
	if err != nil {
		return err
	}
	if refusal := a.barrier(r, read.Stale); refusal != nil {
		return a.answer(w, refusal)
	}
	answer, size := &messages.ClientAnswer{Entries: make([]*messages.KeyValue, 0, len(read.Keys))}, 0
	absent := new(messages.KeyValue)
	for i, key := range read.Keys {
		entry, err := a.Site.Get(key)
		// One caller's mistake must not fail the reads that were merged with it.
		if mode, wrong := errors.AsType[model.WrongMode](err); wrong {
			if answer.WrongModes == nil {
				answer.WrongModes = make(map[uint32]messages.Mode)
			}
			answer.WrongModes[uint32(i)] = messages.Mode(mode)
		} else if err != nil {
			return a.answer(w, notServing(err))
		}
		if entry == nil {
			entry = absent
		}
		entry.Key = nil
		answer.Entries = append(answer.Entries, entry)
		if size += entry.SizeVT(); size >= mergedReplyBytes {
			break
		}
	}
	return a.answer(w, answer)
}

func (a *api) rpcTrees(w http.ResponseWriter, r *request) error {
	if refusal := a.barrier(r, false); refusal != nil {
		return a.answer(w, refusal)
	}
	trees, err := a.Site.Trees()
	if err != nil {
		return a.answer(w, notServing(err))
	}
	return a.answer(w, &messages.ClientAnswer{Trees: trees})
}

func (a *api) call(r *request, call *messages.Call) *messages.Reply {
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	return a.Site.Call(ctx, call)
}

// barrier returns nil once the node's own copy may be read, or else the refusal.
func (a *api) barrier(r *request, stale bool) *messages.ClientAnswer {
	if stale {
		return nil
	}
	if reply := a.call(r, messages.BarrierCall()); reply.Code != messages.Code_OK {
		return &messages.ClientAnswer{Reply: forClient(reply)}
	}
	return nil
}

// forward makes one attempt at a change. Its answer is outside the budget for
// replies: a refusal now would tell the client that nothing was changed.
func (a *api) forward(w http.ResponseWriter, r *request, call *messages.Call) error {
	reply := a.call(r, call)
	frame, err := rpc.Frame(&messages.ClientAnswer{Reply: forClient(reply), Route: a.route()})
	if err != nil {
		return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	}
	writeBody(w, rpc.ContentType, frame)
	return nil
}

func (a *api) answer(w http.ResponseWriter, answer *messages.ClientAnswer) error {
	answer.Route = a.route()
	frame, err := rpc.Frame(answer)
	if err != nil {
		return err
	}
	return a.send(w, rpc.ContentType, frame)
}

func (a *api) route() *messages.NodeRoute {
	route := a.Site.Route()
	return &messages.NodeRoute{
		NodeId: route.NodeID, SiteId: route.SiteID, Term: route.Term, Clock: route.Clock,
		Witness: route.Witness, Primary: route.Primary, KnowsPrimary: route.KnowsPrimary, Stopped: route.Stopped,
	}
}

// forClient leaves out what only routes a reply between nodes.
func forClient(reply *messages.Reply) *messages.Reply {
	return &messages.Reply{
		Code: reply.Code, Reason: reply.Reason, Result: reply.Result,
		Copies: reply.Copies, Clock: reply.Clock, Target: reply.Target, Links: reply.Links,
	}
}

func notServing(err error) *messages.ClientAnswer {
	return &messages.ClientAnswer{Reply: &messages.Reply{Code: messages.Code_NOT_SERVING, Reason: err.Error()}}
}
