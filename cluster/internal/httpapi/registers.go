package httpapi

import (
	"encoding/json"
	"net/http"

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

func (a *api) getRegister(w http.ResponseWriter, r *request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	values, err := a.Client.Registers(r.tree).Get(r.Context(), r.key, options...)
	if err != nil {
		return err
	}
	encoded, _ := valuesJSON(values)
	return a.sendJSON(w, jsonRegister{Values: encoded})
}

func (a *api) putRegister(w http.ResponseWriter, r *request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	value, err := a.readBody(w, r, "the value", kv.MaxValueBytes)
	if err != nil {
		return err
	}
	result, err := a.Client.Registers(r.tree).Put(r.Context(), r.key, value, options...)
	if err != nil {
		return err
	}
	return a.sendResult(w, result)
}

func (a *api) deleteRegister(w http.ResponseWriter, r *request) error {
	return a.deleteOne(w, r, a.Client.Registers(r.tree).Delete)
}

func (a *api) listRegisters(w http.ResponseWriter, r *request) error {
	return sendPage(a, w, r, a.Client.Registers(r.tree).Scan, func(register kv.Register) (string, int, jsonRegister) {
		values, size := valuesJSON(register.Values)
		return register.Key, size, jsonRegister{keyJSON(register.Key), values}
	})
}

func (a *api) applyRegisters(w http.ResponseWriter, r *request, ops json.RawMessage, options []kv.WriteOption) error {
	var batch kv.RegisterBatch
	if err := eachOf("ops", ops, func(op *jsonRegisterOp) error { return op.addTo(&batch) }); err != nil {
		return err
	}
	result, err := a.Client.Registers(r.tree).Apply(r.Context(), &batch, options...)
	if err != nil {
		return err
	}
	return a.sendResult(w, result)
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
	return invalid(`for registers, "op" is put, with a "value", or delete, with none`)
}
