package rest

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
)

func sendJSON(w http.ResponseWriter, r *front.Request, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return front.Send(w, r, "application/json", append(body, '\n'))
}

// readJSON reads a body that holds one JSON object, with no field that into lacks.
// An empty body is an empty object.
func readJSON(w http.ResponseWriter, r *front.Request, limit int64, into any) error {
	body, err := front.ReadBody(w, r, "the request's body", limit)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	// Only a list of operations is allowed to be large, and a set's member takes at least `"a",`.
	if limit > service.SmallMessageBytes {
		if err := r.Caller.AwaitOps(r.Context(), len(body)/4); err != nil {
			return err
		}
	}
	return jsonapi.Decode(body, into)
}
