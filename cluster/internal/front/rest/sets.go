package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func getSet(w http.ResponseWriter, r *front.Request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	sets := r.Caller.Client().Sets(r.Tree)
	if r.Query.Has("member") {
		contains, err := sets.Contains(r.Context(), r.Key, r.Query.Get("member"), options...)
		if err != nil {
			return err
		}
		return sendJSON(w, r, struct {
			Contains bool `json:"contains"`
		}{contains})
	}
	return streamRows(w, r, `{"members":[`, sets.Members(r.Context(), r.Key, options...),
		func(l *listing, member string) { l.bytes([]byte(member)) }, func(l *listing) { l.close("]}") })
}

// listSets ends a page only between sets, since the next can only start at a key.
func listSets(w http.ResponseWriter, r *front.Request) error {
	options, limit, err := listOptions(r)
	if err != nil {
		return err
	}
	endSet := func(l *listing) {
		if l.entries > 0 && !l.full {
			l.close("]}")
		}
	}
	return streamRows(w, r, `{"entries":[`, r.Caller.Client().Sets(r.Tree).Scan(r.Context(), options...), func(l *listing, row kv.SetMember) {
		if row.Key != l.lastKey {
			if endSet(l); !l.admit(row.Key, limit) {
				return
			}
			l.open("{")
			l.fields(front.KeyJSON(row.Key))
			l.open(`"members":[`)
		}
		l.bytes([]byte(row.Member))
		l.sizeBytes += len(row.Member)
	}, func(l *listing) {
		endSet(l)
		l.endEntries()
	})
}

// changeSet removes before it adds, so a member in both lists stays.
func changeSet(w http.ResponseWriter, r *front.Request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	body := struct {
		Add    json.RawMessage `json:"add"`
		Remove json.RawMessage `json:"remove"`
	}{[]byte("[]"), []byte("[]")}
	if err := readJSON(w, r, jsonapi.MaxBodyBytes, &body); err != nil {
		return err
	}
	var batch kv.SetBatch
	each := func(name string, list json.RawMessage, add func(string, ...string)) error {
		if string(list) == "null" {
			return nil
		}
		return jsonapi.Each(name, "operation", list, func(member *jsonapi.Bytes) error {
			// The batch copies the key for each member.
			if batch.Size() > kv.MaxBatchBytes {
				return fmt.Errorf("%w: the members, each with the key, are beyond the limit of %d bytes (4 MiB)", kv.ErrTooLarge, kv.MaxBatchBytes)
			}
			add(r.Key, string(*member))
			return nil
		})
	}
	if err := cmp.Or(each("remove", body.Remove, batch.Remove), each("add", body.Add, batch.Add)); err != nil {
		return err
	}
	if batch.Len() == 0 {
		return front.Invalid(`the body must be {"add":[...],"remove":[...]}, with at least one member`)
	}
	result, err := r.Caller.Client().Sets(r.Tree).Apply(r.Context(), &batch, options...)
	if err != nil {
		return err
	}
	return sendResult(w, result)
}

func deleteSet(w http.ResponseWriter, r *front.Request) error {
	return deleteOne(w, r, r.Caller.Client().Sets(r.Tree).Delete)
}
