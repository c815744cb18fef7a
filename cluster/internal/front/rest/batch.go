package rest

import (
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// maxBatchBodyBytes has room for the largest batch with every byte escaped.
const maxBatchBodyBytes = 7 * kv.MaxBatchBytes

type jsonOp struct {
	Op string `json:"op"`
	jsonKey
	jsonValue
	TTL       *string `json:"ttl"`
	IfVersion *string `json:"if_version"`
	IfAbsent  bool    `json:"if_absent"`
	IfPresent bool    `json:"if_present"`
}

func applyBatch(w http.ResponseWriter, r *front.Request) error {
	if hasHeaderConditions(r) {
		return front.Invalid("a batch takes its conditions in its operations, not in headers")
	}
	settings, err := writeOptions(r)
	if err != nil {
		return err
	}
	var body struct {
		Mode kv.Mode         `json:"mode"`
		Ops  json.RawMessage `json:"ops"`
	}
	if err := readJSON(w, r, maxBatchBodyBytes, &body); err != nil {
		return err
	}
	switch body.Mode {
	case "", kv.ModeLWW:
		return applyValues(w, r, body.Ops, settings)
	case kv.ModeCounter:
		return applyCounters(w, r, body.Ops, settings)
	case kv.ModeSet:
		return applySets(w, r, body.Ops, settings)
	case kv.ModeRegister:
		return applyRegisters(w, r, body.Ops, settings)
	}
	return front.Invalid(`"mode" is lww, counter, set or register, not %.40q`, body.Mode)
}

func applyValues(w http.ResponseWriter, r *front.Request, ops json.RawMessage, settings []kv.WriteOption) error {
	var batch kv.Batch
	if err := eachOf("ops", ops, func(op *jsonOp) error { return op.addTo(&batch) }); err != nil {
		return err
	}
	options := make([]kv.ApplyOption, len(settings))
	for i, setting := range settings {
		options[i] = setting
	}
	result, err := r.Caller.Client().Tree(r.Tree).Apply(r.Context(), &batch, options...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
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
		if op.TTL != nil {
			ttl, err := parseDuration("ttl", *op.TTL)
			if err != nil {
				return err
			}
			options = append(options, kv.TTL(ttl))
		}
		batch.Put(string(key), value, options...)
	case op.Op != "delete" && op.Op != "check":
		return front.Invalid(`"op" is put, delete or check, not %.40q`, op.Op)
	case op.Value != nil || op.ValueBase64 != nil || op.TTL != nil:
		return front.Invalid("only a put has a value or a TTL")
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
