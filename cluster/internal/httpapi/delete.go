package httpapi

import (
	"context"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func (a *api) deleteKeys(w http.ResponseWriter, r *request) error {
	return a.deleteRange(w, r, a.Client.Tree(r.tree).DeleteRange)
}

func (a *api) deleteCounters(w http.ResponseWriter, r *request) error {
	return a.deleteRange(w, r, a.Client.Counters(r.tree).DeleteRange)
}

func (a *api) deleteSets(w http.ResponseWriter, r *request) error {
	return a.deleteRange(w, r, a.Client.Sets(r.tree).DeleteRange)
}

func (a *api) deleteRegisters(w http.ResponseWriter, r *request) error {
	return a.deleteRange(w, r, a.Client.Registers(r.tree).DeleteRange)
}

func (a *api) deleteRange(w http.ResponseWriter, r *request, remove func(context.Context, kv.KeyRange, ...kv.WriteOption) (int, error)) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	prefix, start, end := r.query.Get("prefix"), r.query.Get("start"), r.query.Get("end")
	keys := kv.Range(start, end)
	switch {
	case prefix+start+end == "":
		// A script's unset variable must not empty a tree.
		return invalid("give a prefix, or a start or an end; to delete every key, DELETE /v1/trees/{tree}")
	case prefix != "" && start+end != "":
		return invalid("give a prefix or a range, not both")
	case prefix != "":
		keys = kv.Prefix(prefix)
	}
	done := unhurried(w)
	deleted, err := remove(r.Context(), keys, options...)
	if done(); err != nil {
		return err
	}
	return a.sendJSON(w, struct {
		Deleted int `json:"deleted"`
	}{deleted})
}

// deleteOne deletes a counter, a set or a register.
func (a *api) deleteOne(w http.ResponseWriter, r *request, remove func(context.Context, string, ...kv.WriteOption) (kv.Result, error)) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	done := unhurried(w)
	result, err := remove(r.Context(), r.key, options...)
	if done(); err != nil {
		return err
	}
	return a.sendResult(w, result)
}

func (a *api) dropTree(w http.ResponseWriter, r *request) error {
	if hasHeaderConditions(r) || r.Header["Idempotency-Key"] != nil {
		return invalid("dropping a tree is many writes, and takes no condition or idempotency key")
	}
	done := unhurried(w)
	err := a.Client.DropTree(r.Context(), r.tree)
	if done(); err != nil {
		return err
	}
	return a.sendJSON(w, struct {
		Dropped string `json:"dropped"`
	}{r.tree})
}
