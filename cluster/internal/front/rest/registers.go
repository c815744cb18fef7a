package rest

import (
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// jsonRegister has a key only in a listing.
type jsonRegister struct {
	jsonKey
	Values []jsonBytes `json:"values"`
}

type jsonRegisterOp struct {
	Op string `json:"op"`
	jsonKey
	jsonValue
}

func valuesJSON(values [][]byte) (encoded []jsonBytes, size int) {
	encoded = make([]jsonBytes, len(values))
	for i, value := range values {
		encoded[i] = value
		size += len(value)
	}
	return encoded, size
}

func getRegister(w http.ResponseWriter, r *front.Request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	values, err := r.Caller.Client().Registers(r.Tree).Get(r.Context(), r.Key, options...)
	if err != nil {
		return err
	}
	encoded, _ := valuesJSON(values)
	return sendJSON(w, r, jsonRegister{Values: encoded})
}

func putRegister(w http.ResponseWriter, r *front.Request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	value, err := front.ReadBody(w, r, "the value", kv.MaxValueBytes)
	if err != nil {
		return err
	}
	result, err := r.Caller.Client().Registers(r.Tree).Put(r.Context(), r.Key, value, options...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
}

func deleteRegister(w http.ResponseWriter, r *front.Request) error {
	return deleteOne(w, r, r.Caller.Client().Registers(r.Tree).Delete)
}

func listRegisters(w http.ResponseWriter, r *front.Request) error {
	return sendPage(w, r, r.Caller.Client().Registers(r.Tree).Scan, func(register kv.Register) (string, int, jsonRegister) {
		values, size := valuesJSON(register.Values)
		return register.Key, size, jsonRegister{front.KeyJSON(register.Key), values}
	})
}

func applyRegisters(w http.ResponseWriter, r *front.Request, ops json.RawMessage, options []kv.WriteOption) error {
	var batch kv.RegisterBatch
	if err := eachOf("ops", ops, func(op *jsonRegisterOp) error { return op.addTo(&batch) }); err != nil {
		return err
	}
	result, err := r.Caller.Client().Registers(r.Tree).Apply(r.Context(), &batch, options...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
}

func (op *jsonRegisterOp) addTo(batch *kv.RegisterBatch) error {
	key, err := eitherForm("key", op.Key, op.KeyBase64)
	switch {
	case err != nil:
		return err
	case op.Op == "put":
		value, err := eitherForm("value", op.Value, op.ValueBase64)
		batch.Put(string(key), value)
		return err
	case op.Op == "delete" && op.Value == nil && op.ValueBase64 == nil:
		batch.Delete(string(key))
		return nil
	}
	return front.Invalid(`for registers, "op" is put, with a "value", or delete, with none`)
}
