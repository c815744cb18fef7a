package rest

import (
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonCounter struct {
	Value int64 `json:"value"`
}

type jsonCounterOp struct {
	Op string `json:"op"`
	jsonKey
	Amount *int64 `json:"amount"`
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
		Add *int64 `json:"add"`
	}
	if err := readJSON(w, r, service.SmallMessageBytes, &body); err != nil {
		return err
	}
	if body.Add == nil {
		return front.Invalid(`the body must be {"add":N}, with a whole number`)
	}
	var batch kv.CounterBatch
	batch.Add(r.Key, *body.Add)
	result, err := r.Caller.Client().Counters(r.Tree).Apply(r.Context(), &batch, options...)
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

func applyCounters(w http.ResponseWriter, r *front.Request, ops json.RawMessage, options []kv.WriteOption) error {
	var batch kv.CounterBatch
	if err := eachOf("ops", ops, func(op *jsonCounterOp) error { return op.addTo(&batch) }); err != nil {
		return err
	}
	result, err := r.Caller.Client().Counters(r.Tree).Apply(r.Context(), &batch, options...)
	if err != nil {
		return err
	}
	return sendOutcome(w, result.Result, struct {
		jsonResult
		Values []int64 `json:"values"`
	}{jsonResult{result.Version, result.Copies}, append([]int64{}, result.Values...)})
}

func (op *jsonCounterOp) addTo(batch *kv.CounterBatch) error {
	key, err := eitherForm("key", op.Key, op.KeyBase64)
	switch {
	case err != nil:
		return err
	case op.Op == "add" && op.Amount != nil:
		batch.Add(string(key), *op.Amount)
	case op.Op == "delete" && op.Amount == nil:
		batch.Delete(string(key))
	default:
		return front.Invalid(`for counters, "op" is add, with an "amount", or delete, with none`)
	}
	return nil
}
