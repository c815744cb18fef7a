package rest

import (
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func applyBatch(w http.ResponseWriter, r *front.Request) error {
	var body struct {
		Mode kv.Mode         `json:"mode"`
		Ops  json.RawMessage `json:"ops"`
	}
	options, err := readBatch(w, r, &body)
	if err != nil {
		return err
	}
	if body.Mode == kv.ModeHistory {
		return applyToHistory(w, r, body.Ops, options)
	}
	txn, err := jsonapi.Batch(r.Tree, body.Mode, body.Ops)
	if err != nil {
		return err
	}
	result, err := r.Caller.Client().Commit(r.Context(), txn, options...)
	switch {
	case err != nil:
		return err
	case body.Mode == kv.ModeCounter:
		return sendValues(w, result)
	}
	return sendResult(w, result.Result)
}

func applyToHistory(w http.ResponseWriter, r *front.Request, ops json.RawMessage, options []kv.WriteOption) error {
	batch, err := jsonapi.HistoryBatch(ops)
	if err != nil {
		return err
	}
	applying := make([]kv.ApplyOption, len(options))
	for i, option := range options {
		applying[i] = option
	}
	result, err := r.Caller.Client().History(r.Tree).Apply(r.Context(), batch, applying...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
}

func commitTxn(w http.ResponseWriter, r *front.Request) error {
	var body struct {
		Ops json.RawMessage `json:"ops"`
	}
	options, err := readBatch(w, r, &body)
	if err != nil {
		return err
	}
	txn, err := jsonapi.Txn(body.Ops)
	if err != nil {
		return err
	}
	result, err := r.Caller.Client().Commit(r.Context(), txn, options...)
	if err != nil {
		return err
	}
	return sendValues(w, result)
}

// readBatch reads the request into body, and returns the write's options.
func readBatch(w http.ResponseWriter, r *front.Request, body any) ([]kv.WriteOption, error) {
	if hasHeaderConditions(r) {
		return nil, front.Invalid("a batch takes its conditions in its operations, not in headers")
	}
	options, err := writeOptions(r)
	if err != nil {
		return nil, err
	}
	return options, readJSON(w, r, jsonapi.MaxBodyBytes, body)
}

func sendValues(w http.ResponseWriter, result kv.TxnResult) error {
	return sendOutcome(w, result.Result, struct {
		jsonResult
		Values []int64 `json:"values"`
	}{resultJSON(result.Result), append([]int64{}, result.Values...)})
}
