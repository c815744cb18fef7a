package rest

import (
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// valuesField returns the size of the values.
func (j *jsonWriter) valuesField(values [][]byte) (sizeBytes int) {
	j.open(`"values":[`)
	for _, value := range values {
		j.bytes(value)
		sizeBytes += len(value)
	}
	j.close("]")
	return sizeBytes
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
	// The values are in the budget already, and their JSON is never whole in memory.
	w.Header().Set("Content-Type", "application/json")
	out := jsonWriter{to: front.Paced(w)}
	out.open("{")
	out.valuesField(values)
	out.close("}\n")
	return nil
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
	return sendPage(w, r, r.Caller.Client().Registers(r.Tree).Scan, func(register kv.Register) string { return register.Key }, func(l *listing, register kv.Register) {
		l.sizeBytes += l.valuesField(register.Values)
	})
}
