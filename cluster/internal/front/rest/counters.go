package rest

import (
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonCounter struct {
	Value int64 `json:"value"`
}

func getCounter(w http.ResponseWriter, r *front.Request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	value, err := r.Caller.Client().Counters(r.Tree).Get(r.Context(), r.Key, options...)
	if err != nil {
		return err
	}
	return sendJSON(w, r, jsonCounter{Value: value})
}

func addToCounter(w http.ResponseWriter, r *front.Request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	var body struct {
		Add     *int64  `json:"add"`
		AtLeast *int64  `json:"at_least"`
		AtMost  *int64  `json:"at_most"`
		TTL     *string `json:"ttl"`
	}
	if err := readJSON(w, r, service.SmallMessageBytes, &body); err != nil {
		return err
	}
	if body.Add == nil {
		return front.Invalid(`the body must be {"add":N}, with a whole number`)
	}
	limits, err := jsonapi.AddOptions(body.AtLeast, body.AtMost, body.TTL)
	if err != nil {
		return err
	}
	var txn kv.Txn
	txn.Counters(r.Tree).Add(r.Key, *body.Add, limits...)
	result, err := r.Caller.Client().Commit(r.Context(), &txn, options...)
	if err != nil {
		return err
	}
	return sendOutcome(w, result.Result, jsonCounter{Value: result.Values[0]})
}

func deleteCounter(w http.ResponseWriter, r *front.Request) error {
	return deleteOne(w, r, r.Caller.Client().Counters(r.Tree).Delete)
}

func listCounters(w http.ResponseWriter, r *front.Request) error {
	return sendPage(w, r, r.Caller.Client().Counters(r.Tree).Scan, func(counter kv.Counter) string { return counter.Key }, func(l *listing, counter kv.Counter) {
		l.fields(jsonCounter{counter.Value})
	})
}
