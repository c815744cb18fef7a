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
	result, err := commit(w, r, &body, func() (*kv.Txn, error) { return jsonapi.Batch(r.Tree, body.Mode, body.Ops) })
	switch {
	case err != nil:
		return err
	case body.Mode == kv.ModeCounter:
		return sendValues(w, result)
	}
	return sendResult(w, result.Result)
}

func commitTxn(w http.ResponseWriter, r *front.Request) error {
	var body struct {
		Ops json.RawMessage `json:"ops"`
	}
	result, err := commit(w, r, &body, func() (*kv.Txn, error) { return jsonapi.Txn(body.Ops) })
	if err != nil {
		return err
	}
	return sendValues(w, result)
}

// commit reads the request into body, and commits what decode then makes of that.
func commit(w http.ResponseWriter, r *front.Request, body any, decode func() (*kv.Txn, error)) (kv.TxnResult, error) {
	if hasHeaderConditions(r) {
		return kv.TxnResult{}, front.Invalid("a batch takes its conditions in its operations, not in headers")
	}
	options, err := writeOptions(r)
	if err == nil {
		err = readJSON(w, r, jsonapi.MaxBodyBytes, body)
	}
	if err != nil {
		return kv.TxnResult{}, err
	}
	txn, err := decode()
	if err != nil {
		return kv.TxnResult{}, err
	}
	return r.Caller.Client().Commit(r.Context(), txn, options...)
}

func sendValues(w http.ResponseWriter, result kv.TxnResult) error {
	return sendOutcome(w, result.Result, struct {
		jsonResult
		Values []int64 `json:"values"`
	}{resultJSON(result.Result), append([]int64{}, result.Values...)})
}
