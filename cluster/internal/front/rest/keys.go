package rest

import (
	"context"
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
	Version  kv.Version `json:"version"`
	Copies   int        `json:"copies"`
	Revision int64      `json:"revision,omitzero"`
}

// values is a tree of plain values, with or without a history.
type values interface {
	Get(context.Context, string, ...kv.GetOption) (kv.Entry, error)
	Put(context.Context, string, []byte, ...kv.PutOption) (kv.Result, error)
	Delete(context.Context, string, ...kv.DeleteOption) (kv.Result, error)
}

func getKey(w http.ResponseWriter, r *front.Request) error {
	return getValue(w, r, r.Caller.Client().Tree(r.Tree))
}

func putKey(w http.ResponseWriter, r *front.Request) error {
	return putValue(w, r, r.Caller.Client().Tree(r.Tree), kv.MaxValueBytes)
}

func deleteKey(w http.ResponseWriter, r *front.Request) error {
	return deleteValue(w, r, r.Caller.Client().Tree(r.Tree))
}

func getValue(w http.ResponseWriter, r *front.Request, tree values) error {
	options, err := readOptions(r)
	if err == nil {
		options, err = withRevision(r, options)
	}
	if err != nil {
		return err
	}
	entry, err := tree.Get(r.Context(), r.Key, options...)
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
	if entry.Revision != 0 {
		w.Header().Set("Heliograph-Revision", strconv.FormatInt(entry.Revision, 10))
		w.Header().Set("Heliograph-Created", strconv.FormatInt(entry.Created, 10))
		w.Header().Set("Heliograph-Writes", strconv.FormatInt(entry.Writes, 10))
	}
	if anyMatches(r.Header.Values("If-None-Match"), entry.Version) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return front.Send(w, r, "application/octet-stream", entry.Value)
}

func putValue(w http.ResponseWriter, r *front.Request, tree values, maxBytes int64) error {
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
	value, err := front.ReadBody(w, r, "the value", maxBytes)
	if err != nil {
		return err
	}
	result, err := tree.Put(r.Context(), r.Key, value, options...)
	if err != nil {
		return err
	}
	setETag(w, result.Version)
	return sendResult(w, result)
}

func deleteValue(w http.ResponseWriter, r *front.Request, tree values) error {
	options, err := keyOptions[kv.DeleteOption](r)
	if err != nil {
		return err
	}
	result, err := tree.Delete(r.Context(), r.Key, options...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
}

func resultJSON(result kv.Result) jsonResult {
	return jsonResult{result.Version, result.Copies, result.Revision}
}

func sendResult(w http.ResponseWriter, result kv.Result) error {
	return sendOutcome(w, result, resultJSON(result))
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
