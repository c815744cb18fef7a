package rpc

import (
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

func write(w http.ResponseWriter, r *front.Request) error {
	body, err := front.ReadBody(w, r, "the request", rpcwire.MaxRequestBytes)
	if err != nil {
		return err
	}
	batch, err := decodeBatch(r, body)
	if err != nil {
		return err
	}
	return forward(w, r, &messages.Call{Request: &messages.Call_Batch{Batch: batch}})
}

func failover(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.Failover)
	if err := readMessage(w, r, request); err != nil {
		return err
	}
	return forward(w, r, &messages.Call{Request: &messages.Call_Failover{Failover: request}})
}

func changeMember(w http.ResponseWriter, r *front.Request) error {
	change := new(messages.MemberChange)
	if err := readMessage(w, r, change); err != nil {
		return err
	}
	return forward(w, r, &messages.Call{Request: &messages.Call_MemberChange{MemberChange: change}})
}

func changeLinks(w http.ResponseWriter, r *front.Request) error {
	change := new(messages.LinkChange)
	if err := readMessage(w, r, change); err != nil {
		return err
	}
	if hasUnknownFields(change.GetAdd()) || hasUnknownFields(change.GetResolve()) || hasUnknownFields(change.GetReverse()) {
		return errUnknownFields
	}
	return forward(w, r, &messages.Call{Request: &messages.Call_LinkChange{LinkChange: change}})
}

func verify(w http.ResponseWriter, r *front.Request) error {
	return forward(w, r, &messages.Call{Request: &messages.Call_Verify{Verify: new(messages.CheckOrder)}})
}

// forward makes one attempt at a change, and answers with its outcome.
func forward(w http.ResponseWriter, r *front.Request, call *messages.Call) error {
	reply, err := r.Caller.Once().Call(r.Context(), call)
	if err != nil {
		return err
	}
	frame, err := rpcwire.Frame(&messages.ClientAnswer{Reply: forClient(reply), Route: routeOf(r)})
	if err != nil {
		return fmt.Errorf("%w: %w", model.ErrUnknownOutcome, err)
	}
	front.SendOutcome(w, rpcwire.ContentType, frame)
	return nil
}
