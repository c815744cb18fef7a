package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonResult struct {
	Version kv.Version `json:"version"`
	Copies  int        `json:"copies"`
}

func (a *api) getKey(w http.ResponseWriter, r *request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	entry, err := a.Client.Tree(r.tree).Get(r.Context(), r.key, options...)
	if err != nil {
		return err
	}
	if tags := r.Header.Values("If-Match"); tags != nil && !anyMatches(tags, entry.Version) {
		return &kv.ConditionError{Key: r.key}
	}
	setETag(w, entry.Version)
	w.Header().Set("Cache-Control", "no-cache")
	if !entry.Expires.IsZero() {
		w.Header().Set("Heliograph-Expires", entry.Expires.Format(time.RFC3339Nano))
	}
	if anyMatches(r.Header.Values("If-None-Match"), entry.Version) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return a.send(w, "application/octet-stream", entry.Value)
}

func (a *api) putKey(w http.ResponseWriter, r *request) error {
	options, err := keyOptions[kv.PutOption](r)
	if err != nil {
		return err
	}
	if r.query.Has("ttl") {
		ttl, err := parseDuration("ttl", r.query.Get("ttl"))
		if err != nil {
			return err
		}
		options = append(options, kv.TTL(ttl))
	}
	value, err := a.readBody(w, r, "the value", kv.MaxValueBytes)
	if err != nil {
		return err
	}
	result, err := a.Client.Tree(r.tree).Put(r.Context(), r.key, value, options...)
	if err != nil {
		return err
	}
	setETag(w, result.Version)
	return a.sendResult(w, result)
}

func (a *api) deleteKey(w http.ResponseWriter, r *request) error {
	options, err := keyOptions[kv.DeleteOption](r)
	if err != nil {
		return err
	}
	result, err := a.Client.Tree(r.tree).Delete(r.Context(), r.key, options...)
	if err != nil {
		return err
	}
	return a.sendResult(w, result)
}

func (a *api) sendResult(w http.ResponseWriter, result kv.Result) error {
	return sendOutcome(w, result, jsonResult{result.Version, result.Copies})
}

// sendOutcome answers a write that took effect, outside the budget for replies: a
// refusal now would tell the client that nothing was changed.
func sendOutcome(w http.ResponseWriter, result kv.Result, reply any) error {
	body, err := json.Marshal(reply)
	if err != nil {
		return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	}
	w.Header().Set("Heliograph-Copies", strconv.Itoa(result.Copies))
	writeBody(w, "application/json", append(body, '\n'))
	return nil
}
