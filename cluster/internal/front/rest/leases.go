package rest

import (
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
	return jsonLeaseInfo{jsonLease{lease, info.TTL.String()}, info.Remaining.Round(time.Millisecond).String(), info.Keys}, err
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
