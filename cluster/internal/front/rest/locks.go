package rest

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonHolder struct {
	Holder string     `json:"holder"`
	Lease  kv.LeaseID `json:"lease,omitzero"`
	Fence  kv.Fence   `json:"fence,omitzero"`
}

func acquireLock(w http.ResponseWriter, r *front.Request) error {
	var body struct {
		Lease  string `json:"lease"`
		Holder string `json:"holder"`
		Wait   string `json:"wait"`
	}
	if err := readJSON(w, r, service.SmallMessageBytes, &body); err != nil {
		return err
	}
	lease, leaseErr := kv.ParseLeaseID(body.Lease)
	wait, waitErr := jsonapi.ParseDuration("wait", cmp.Or(body.Wait, "0"))
	if err := cmp.Or(leaseErr, waitErr); err != nil {
		return err
	}
	ctx, cancel := front.UntilShutdown(r)
	defer cancel()
	done := front.Unhurried(w)
	fence, err := r.Caller.Client().Locks(r.Tree).Acquire(ctx, r.Key, lease, body.Holder, wait)
	switch done(); {
	case errors.Is(err, kv.ErrLocked) && ctx.Err() != nil:
		return unavailable(front.ErrShuttingDown)
	case err != nil:
		return err
	}
	return sendJSON(w, r, jsonHolder{body.Holder, lease, fence})
}

func getLock(w http.ResponseWriter, r *front.Request) error {
	holder, err := r.Caller.Client().Locks(r.Tree).Holder(r.Context(), r.Key)
	if err != nil {
		return err
	}
	return sendJSON(w, r, jsonHolder{holder.Name, holder.Lease, holder.Fence})
}

func releaseLock(w http.ResponseWriter, r *front.Request) error {
	options, optionsErr := unconditionalOptions(r)
	fence, fenceErr := kv.ParseFence(r.Query.Get("fence"))
	if err := cmp.Or(optionsErr, fenceErr); err != nil {
		return err
	}
	if err := r.Caller.Client().Locks(r.Tree).Release(r.Context(), r.Key, fence, options...); err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Released kv.Fence `json:"released"`
	}{fence})
}
