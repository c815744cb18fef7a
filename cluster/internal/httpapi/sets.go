package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonSetOp struct {
	Op string `json:"op"`
	jsonKey
	Member *jsonBytes `json:"member"`
}

func (a *api) getSet(w http.ResponseWriter, r *request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	sets := a.Client.Sets(r.tree)
	if r.query.Has("member") {
		contains, err := sets.Contains(r.Context(), r.key, r.query.Get("member"), options...)
		if err != nil {
			return err
		}
		return a.sendJSON(w, struct {
			Contains bool `json:"contains"`
		}{contains})
	}
	return a.streamJSON(w, r, func(out *jsonStream) error {
		out.text(`{"members":[`)
		separator := ""
		for member, err := range sets.Members(r.Context(), r.key, options...) {
			if err := cmp.Or(err, out.err); err != nil {
				return err
			}
			out.text(separator)
			out.value(jsonBytes(member))
			separator = ","
		}
		out.text("]}")
		return nil
	})
}

// listSets ends a page only between sets, since the next can only start at a key.
func (a *api) listSets(w http.ResponseWriter, r *request) error {
	options, limit, err := listOptions(r)
	if err != nil {
		return err
	}
	return a.streamJSON(w, r, func(out *jsonStream) error {
		var (
			key, ending string
			sets, size  int
			next        jsonNext
		)
		out.text(`{"entries":[`)
		for row, err := range a.Client.Sets(r.tree).Scan(r.Context(), options...) {
			if err := cmp.Or(err, out.err); err != nil {
				return err
			}
			if row.Key != key && (sets == limit || size >= pageBytes) {
				next = nextJSON(key)
				break
			}
			if row.Key == key {
				out.text(",")
			} else {
				if sets > 0 {
					out.text("]},")
				}
				out.text("{")
				out.fields(keyJSON(row.Key))
				out.text(`,"members":[`)
				key, ending, sets, size = row.Key, "]}", sets+1, size+len(row.Key)
			}
			out.value(jsonBytes(row.Member))
			size += len(row.Member)
		}
		out.text(ending + "],")
		out.fields(next)
		out.text("}")
		return nil
	})
}

// changeSet removes before it adds, so a member in both lists stays.
func (a *api) changeSet(w http.ResponseWriter, r *request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	body := struct {
		Add    json.RawMessage `json:"add"`
		Remove json.RawMessage `json:"remove"`
	}{[]byte("[]"), []byte("[]")}
	if err := a.readJSON(w, r, maxBatchBodyBytes, &body); err != nil {
		return err
	}
	var batch kv.SetBatch
	each := func(name string, list json.RawMessage, add func(string, ...string)) error {
		if string(list) == "null" {
			return nil
		}
		return eachOf(name, list, func(member *jsonBytes) error {
			// The batch copies the key for each member.
			if batch.Size() > kv.MaxBatchBytes {
				return fmt.Errorf("%w: the members, each with the key, are beyond the limit of %d bytes (4 MiB)", kv.ErrTooLarge, kv.MaxBatchBytes)
			}
			add(r.key, string(*member))
			return nil
		})
	}
	if err := cmp.Or(each("remove", body.Remove, batch.Remove), each("add", body.Add, batch.Add)); err != nil {
		return err
	}
	if batch.Len() == 0 {
		return invalid(`the body must be {"add":[...],"remove":[...]}, with at least one member`)
	}
	return a.commitSets(w, r, &batch, options)
}

func (a *api) deleteSet(w http.ResponseWriter, r *request) error {
	return a.deleteOne(w, r, a.Client.Sets(r.tree).Delete)
}

func (a *api) applySets(w http.ResponseWriter, r *request, ops json.RawMessage, options []kv.WriteOption) error {
	var batch kv.SetBatch
	if err := eachOf("ops", ops, func(op *jsonSetOp) error { return op.addTo(&batch) }); err != nil {
		return err
	}
	return a.commitSets(w, r, &batch, options)
}

func (a *api) commitSets(w http.ResponseWriter, r *request, batch *kv.SetBatch, options []kv.WriteOption) error {
	result, err := a.Client.Sets(r.tree).Apply(r.Context(), batch, options...)
	if err != nil {
		return err
	}
	return a.sendResult(w, result)
}

func (op *jsonSetOp) addTo(batch *kv.SetBatch) error {
	key, err := eitherForm("key", op.Key, op.KeyBase64)
	switch {
	case err != nil:
		return err
	case op.Op == "add" && op.Member != nil:
		batch.Add(string(key), string(*op.Member))
	case op.Op == "remove" && op.Member != nil:
		batch.Remove(string(key), string(*op.Member))
	case op.Op == "delete" && op.Member == nil:
		batch.Delete(string(key))
	default:
		return invalid(`for sets, "op" is add or remove, with a "member", or delete, with none`)
	}
	return nil
}
