package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonResult struct {
	Version kv.Version `json:"version"`
	Copies  int        `json:"copies"`
}

func getKey(w http.ResponseWriter, r *front.Request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	entry, err := r.Caller.Client().Tree(r.Tree).Get(r.Context(), r.Key, options...)
	if err != nil {
		return err
	}
	if tags := r.Header.Values("If-Match"); tags != nil && !anyMatches(tags, entry.Version) {
		return &kv.ConditionError{Key: r.Key}
	}
	setETag(w, entry.Version)
	w.Header().Set("Cache-Control", "no-cache")
	if !entry.Expires.IsZero() {
		w.Header().Set("Heliograph-Expires", entry.Expires.Format(time.RFC3339Nano))
	}
	if !entry.Lease.IsZero() {
		w.Header().Set("Heliograph-Lease", entry.Lease.String())
	}
	if anyMatches(r.Header.Values("If-None-Match"), entry.Version) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return front.Send(w, r, "application/octet-stream", entry.Value)
}

func putKey(w http.ResponseWriter, r *front.Request) error {
	options, err := keyOptions[kv.PutOption](r)
	if err != nil {
		return err
	}
	if r.Query.Has("ttl") {
		ttl, err := jsonapi.ParseDuration("ttl", r.Query.Get("ttl"))
		if err != nil {
			return err
		}
		options = append(options, kv.TTL(ttl))
	}
	if r.Query.Has("lease") {
		lease, err := kv.ParseLeaseID(r.Query.Get("lease"))
		if err != nil {
			return err
		}
		options = append(options, kv.WithLease(lease))
	}
	value, err := front.ReadBody(w, r, "the value", kv.MaxValueBytes)
	if err != nil {
		return err
	}
	result, err := r.Caller.Client().Tree(r.Tree).Put(r.Context(), r.Key, value, options...)
	if err != nil {
		return err
	}
	setETag(w, result.Version)
	return sendResult(w, result)
}

func deleteKey(w http.ResponseWriter, r *front.Request) error {
	options, err := keyOptions[kv.DeleteOption](r)
	if err != nil {
		return err
	}
	result, err := r.Caller.Client().Tree(r.Tree).Delete(r.Context(), r.Key, options...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
}

func sendResult(w http.ResponseWriter, result kv.Result) error {
	return sendOutcome(w, result, jsonResult{result.Version, result.Copies})
}

// sendOutcome answers a write that took effect.
func sendOutcome(w http.ResponseWriter, result kv.Result, reply any) error {
	body, err := json.Marshal(reply)
	if err != nil {
		return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	}
	w.Header().Set("Heliograph-Copies", strconv.Itoa(result.Copies))
	front.SendOutcome(w, "application/json", append(body, '\n'))
	return nil
}
