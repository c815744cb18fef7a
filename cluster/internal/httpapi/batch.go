package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// maxBatchBodyBytes has room for the largest batch with every byte escaped.
const maxBatchBodyBytes = 7 * kv.MaxBatchBytes

type jsonOp struct {
	Op string `json:"op"`
	jsonKey
	jsonValue
	IfVersion *string `json:"if_version"`
	IfAbsent  bool    `json:"if_absent"`
	IfPresent bool    `json:"if_present"`
}

func (a *api) applyBatch(w http.ResponseWriter, r *request) error {
	if r.Header["If-Match"] != nil || r.Header["If-None-Match"] != nil {
		return invalid("a batch takes its conditions in its operations, not in headers")
	}
	settings, err := writeOptions(r)
	if err != nil {
		return err
	}
	var body struct {
		Ops json.RawMessage `json:"ops"`
	}
	if err := a.readJSON(w, r, maxBatchBodyBytes, &body); err != nil {
		return err
	}
	batch, err := decodeOps(body.Ops)
	if err != nil {
		return err
	}
	options := make([]kv.ApplyOption, len(settings))
	for i, setting := range settings {
		options[i] = setting
	}
	result, err := a.Client.Tree(r.tree).Apply(r.Context(), batch, options...)
	if err != nil {
		return err
	}
	return a.sendResult(w, result)
}

// decodeOps decodes one op at a time, to stop at the limit: a body of "{}," would
// take forty times its size as a slice.
func decodeOps(list json.RawMessage) (*kv.Batch, error) {
	decoder := strictDecoder(list)
	if start, _ := decoder.Token(); start != json.Delim('[') {
		return nil, invalid(`the body must be {"ops":[...]}`)
	}
	batch := new(kv.Batch)
	for decoder.More() {
		if batch.Len() == kv.MaxBatchOps {
			return nil, fmt.Errorf("%w: the batch has more than the limit of %d operations", kv.ErrTooLarge, kv.MaxBatchOps)
		}
		var op jsonOp
		err := decoder.Decode(&op)
		if err != nil {
			err = badJSON(err)
		} else {
			err = op.addTo(batch)
		}
		if err != nil {
			return nil, fmt.Errorf("operation %d: %w", batch.Len(), err)
		}
	}
	return batch, nil
}

func (op *jsonOp) addTo(batch *kv.Batch) error {
	key, err := eitherForm("key", op.Key, op.KeyBase64)
	if err != nil {
		return err
	}
	conditions, err := op.conditions()
	if err != nil {
		return err
	}
	switch {
	case op.Op == "put":
		value, err := eitherForm("value", op.Value, op.ValueBase64)
		if err != nil {
			return err
		}
		options := make([]kv.BatchPutOption, len(conditions))
		for i, condition := range conditions {
			options[i] = condition
		}
		batch.Put(string(key), value, options...)
	case op.Op != "delete" && op.Op != "check":
		return invalid(`"op" is put, delete or check, not %.40q`, op.Op)
	case op.Value != nil || op.ValueBase64 != nil:
		return invalid("only a put has a value")
	case op.Op == "delete":
		batch.Delete(string(key), conditions...)
	default:
		batch.Check(string(key), conditions...)
	}
	return nil
}

func (op *jsonOp) conditions() ([]kv.Condition, error) {
	var conditions []kv.Condition
	if op.IfVersion != nil {
		version, err := kv.ParseVersion(*op.IfVersion)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, kv.IfVersion(version))
	}
	if op.IfAbsent {
		conditions = append(conditions, kv.IfAbsent())
	}
	if op.IfPresent {
		conditions = append(conditions, kv.IfPresent())
	}
	return conditions, nil
}
