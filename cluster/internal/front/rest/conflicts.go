package rest

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// jsonConflict goes on with the write that lost, and its value.
type jsonConflict struct {
	ID   uint64 `json:"id"`
	Tree string `json:"tree"`
	front.JSONKey
	Found time.Time           `json:"found"`
	Won   kv.ConflictingWrite `json:"won"`
}

func listConflicts(w http.ResponseWriter, r *front.Request) error {
	limit, limitErr := r.Query.Count("limit", maxPageEntries)
	before, beforeErr := r.Query.Count("before", math.MaxInt)
	if err := cmp.Or(limitErr, beforeErr); err != nil {
		return err
	}
	query := kv.ConflictQuery{Before: uint64(before), Limit: limit}
	if r.Query.Has("trees") {
		query.Trees = strings.Split(r.Query.Get("trees"), ",")
	}
	page, err := r.Caller.Client().Conflicts(r.Context(), query)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	out := jsonWriter{to: front.Paced(w)}
	out.open(`{"conflicts":[`)
	for _, c := range page {
		out.open("{")
		out.fields(jsonConflict{c.ID, c.Tree, front.KeyJSON(c.Key), c.Found, c.Won})
		out.open(`"lost":{`)
		if out.fields(c.Lost); c.LostValue != nil {
			out.valueField(c.LostValue)
		}
		out.close("}}")
	}
	out.close("]}\n")
	return nil
}
