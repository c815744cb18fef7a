package rest

import (
	"cmp"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonLease struct {
	ID  kv.LeaseID `json:"id"`
	TTL string     `json:"ttl"`
}

func grantLease(w http.ResponseWriter, r *front.Request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	var body struct {
		TTL string `json:"ttl"`
	}
	if err := readJSON(w, r, service.SmallMessageBytes, &body); err != nil {
		return err
	}
	ttl, err := jsonapi.ParseDuration("ttl", body.TTL)
	if err != nil {
		return err
	}
	lease, err := r.Caller.Client().Leases().Grant(r.Context(), ttl, options...)
	if err != nil {
		return err
	}
	return sendJSON(w, r, jsonLease{lease, ttl.String()})
}

// onLease serves a route whose path names a lease. Its reply is too small for any budget to refuse.
func onLease[Reply any](serve func(*front.Request, *kv.Leases, kv.LeaseID) (Reply, error)) func(http.ResponseWriter, *front.Request) error {
	return func(w http.ResponseWriter, r *front.Request) error {
		lease, err := kv.ParseLeaseID(r.Key)
		if err != nil {
			return err
		}
		reply, err := serve(r, r.Caller.Client().Leases(), lease)
		if err != nil {
			return err
		}
		return sendJSON(w, r, reply)
	}
}

type jsonLeaseInfo struct {
	jsonLease
	Remaining string `json:"remaining"`
	Keys      int    `json:"keys"`
}

func getLease(r *front.Request, leases *kv.Leases, lease kv.LeaseID) (jsonLeaseInfo, error) {
	info, err := leases.Get(r.Context(), lease)
	return leaseInfoJSON(lease, info), err
}

func leaseInfoJSON(lease kv.LeaseID, info kv.LeaseInfo) jsonLeaseInfo {
	return jsonLeaseInfo{jsonLease{lease, info.TTL.String()}, info.Remaining.Round(time.Millisecond).String(), info.Keys}
}

type jsonListedLease struct {
	jsonLeaseInfo
	Holds []jsonHold `json:"holds"`
}

type jsonHold struct {
	Kind kv.HoldKind `json:"kind"`
	Tree string      `json:"tree"`
	front.JSONKey
	Holder  string `json:"holder,omitzero"`
	Waiters int    `json:"waiters,omitzero"`
}

func listLeases(w http.ResponseWriter, r *front.Request) error {
	options, optionsErr := readOptions(r)
	limit, err := r.Query.Count("limit", kv.MaxListedLeases)
	var after kv.LeaseID
	if err = cmp.Or(err, optionsErr); err == nil && r.Query.Get("start_after") != "" {
		after, err = kv.ParseLeaseID(r.Query.Get("start_after"))
	}
	if err != nil {
		return err
	}
	leases, err := r.Caller.Client().Leases().List(r.Context(), after, cmp.Or(limit, kv.MaxListedLeases), options...)
	if err != nil {
		return err
	}
	page := []jsonListedLease{}
	for _, lease := range leases {
		listed := jsonListedLease{leaseInfoJSON(lease.ID, lease.LeaseInfo), []jsonHold{}}
		for _, h := range lease.Holds {
			listed.Holds = append(listed.Holds, jsonHold{h.Kind, h.Tree, front.KeyJSON(h.Key), h.Holder, h.Waiters})
		}
		page = append(page, listed)
	}
	return sendJSON(w, r, struct {
		Leases []jsonListedLease `json:"leases"`
	}{page})
}

func renewLease(r *front.Request, leases *kv.Leases, lease kv.LeaseID) (jsonLease, error) {
	ttl, err := leases.Renew(r.Context(), lease)
	return jsonLease{lease, ttl.String()}, err
}

type jsonRevoked struct {
	Revoked kv.LeaseID `json:"revoked"`
}

func revokeLease(r *front.Request, leases *kv.Leases, lease kv.LeaseID) (jsonRevoked, error) {
	options, err := unconditionalOptions(r)
	if err == nil {
		err = leases.Revoke(r.Context(), lease, options...)
	}
	return jsonRevoked{lease}, err
}
