package rest

import (
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func readKeys(w http.ResponseWriter, r *front.Request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	var body struct {
		Keys json.RawMessage `json:"keys"`
	}
	if err := readJSON(w, r, jsonapi.MaxBodyBytes, &body); err != nil {
		return err
	}
	refs, err := jsonapi.Refs(body.Keys)
	if err != nil {
		return err
	}
	all, err := r.Caller.Client().Read(r.Context(), refs, options...)
	if err != nil {
		return err
	}
	// The values are in the budget already, and their JSON is never whole in memory.
	w.Header().Set("Content-Type", "application/json")
	out := jsonWriter{to: front.Paced(w)}
	out.open(`{"entries":[`)
	for i, found := range all {
		out.found(refs[i], found)
	}
	out.close("]}\n")
	return nil
}

func (j *jsonWriter) found(ref kv.Ref, found kv.Found) {
	j.open("{")
	j.fields(struct {
		Tree string `json:"tree"`
		front.JSONKey
		Present bool `json:"present"`
	}{ref.Tree, front.KeyJSON(ref.Key), found.Present})
	switch {
	case ref.Mode == kv.ModeCounter:
		j.fields(struct {
			jsonCounter
			jsonStamps
		}{jsonCounter{found.Count}, jsonStamps{Expires: found.Expires}})
	case ref.Mode == kv.ModeRegister:
		j.valuesField(found.Values)
	case ref.Mode != kv.ModeSet && found.Present:
		j.valueField(found.Value)
		j.fields(stampsOf(found.Entry))
	}
	j.close("}")
}
