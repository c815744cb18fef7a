package rest

import (
	"context"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func deleteKeys(w http.ResponseWriter, r *front.Request) error {
	return deleteRange(w, r, r.Caller.Client().Tree(r.Tree).DeleteRange)
}

func deleteCounters(w http.ResponseWriter, r *front.Request) error {
	return deleteRange(w, r, r.Caller.Client().Counters(r.Tree).DeleteRange)
}

func deleteSets(w http.ResponseWriter, r *front.Request) error {
	return deleteRange(w, r, r.Caller.Client().Sets(r.Tree).DeleteRange)
}

func deleteRegisters(w http.ResponseWriter, r *front.Request) error {
	return deleteRange(w, r, r.Caller.Client().Registers(r.Tree).DeleteRange)
}

func deleteRange(w http.ResponseWriter, r *front.Request, remove func(context.Context, kv.KeyRange, ...kv.WriteOption) (int, error)) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	prefix, start, end := r.Query.Get("prefix"), r.Query.Get("start"), r.Query.Get("end")
	keys := kv.Range(start, end)
	switch {
	case prefix+start+end == "":
		// A script's unset variable must not empty a tree.
		return front.Invalid("give a prefix, or a start or an end; to delete every key, DELETE /v1/trees/{tree}")
	case prefix != "" && start+end != "":
		return front.Invalid("give a prefix or a range, not both")
	case prefix != "":
		keys = kv.Prefix(prefix)
	}
	done := front.Unhurried(w)
	deleted, err := remove(r.Context(), keys, options...)
	if done(); err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Deleted int `json:"deleted"`
	}{deleted})
}

// deleteOne deletes a counter, a set or a register.
func deleteOne(w http.ResponseWriter, r *front.Request, remove func(context.Context, string, ...kv.WriteOption) (kv.Result, error)) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	done := front.Unhurried(w)
	result, err := remove(r.Context(), r.Key, options...)
	if done(); err != nil {
		return err
	}
	return sendResult(w, result)
}

func dropTree(w http.ResponseWriter, r *front.Request) error {
	if hasHeaderConditions(r) || r.Header["Idempotency-Key"] != nil {
		return front.Invalid("dropping a tree is many writes, and takes no condition or idempotency key")
	}
	done := front.Unhurried(w)
	err := r.Caller.Client().DropTree(r.Context(), r.Tree)
	if done(); err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Dropped string `json:"dropped"`
	}{r.Tree})
}
