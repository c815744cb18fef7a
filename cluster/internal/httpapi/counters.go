package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// jsonCounter has a key only in a listing.
type jsonCounter struct {
	jsonKey
	Value int64 `json:"value"`
}

type jsonCounterOp struct {
	Op string `json:"op"`
	jsonKey
	Amount *int64 `json:"amount"`
}

func (a *api) getCounter(w http.ResponseWriter, r *request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	value, err := a.Client.Counters(r.tree).Get(r.Context(), r.key, options...)
	if err != nil {
		return err
	}
	return a.sendJSON(w, jsonCounter{Value: value})
}

func (a *api) addToCounter(w http.ResponseWriter, r *request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	var body struct {
		Add *int64 `json:"add"`
	}
	if err := a.readJSON(w, r, smallBodyBytes, &body); err != nil {
		return err
	}
	if body.Add == nil {
		return invalid(`the body must be {"add":N}, with a whole number`)
	}
	var batch kv.CounterBatch
	batch.Add(r.key, *body.Add)
	result, err := a.Client.Counters(r.tree).Apply(r.Context(), &batch, options...)
	if err != nil {
		return err
	}
	return sendOutcome(w, result.Result, jsonCounter{Value: result.Values[0]})
}

func (a *api) deleteCounter(w http.ResponseWriter, r *request) error {
	return a.deleteOne(w, r, a.Client.Counters(r.tree).Delete)
}

func (a *api) listCounters(w http.ResponseWriter, r *request) error {
	return sendPage(a, w, r, a.Client.Counters(r.tree).Scan, func(counter kv.Counter) (string, int, jsonCounter) {
		return counter.Key, 0, jsonCounter{keyJSON(counter.Key), counter.Value}
	})
}

func (a *api) applyCounters(w http.ResponseWriter, r *request, ops json.RawMessage, options []kv.WriteOption) error {
	var batch kv.CounterBatch
	if err := eachOf("ops", ops, func(op *jsonCounterOp) error { return op.addTo(&batch) }); err != nil {
		return err
	}
	result, err := a.Client.Counters(r.tree).Apply(r.Context(), &batch, options...)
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
		return invalid(`for counters, "op" is add, with an "amount", or delete, with none`)
	}
	return nil
}
