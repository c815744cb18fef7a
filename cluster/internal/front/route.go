package front

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// Route is one method of one path.
type Route struct {
	// Serve returns an error only if it has written nothing.
	Serve func(http.ResponseWriter, *Request) error
	// Operation lets a request be refused before its body is read.
	Operation service.Operation
	// Parameters are those that the query may have.
	Parameters []string
}

// Methods are the routes of one path, by HTTP method.
type Methods map[string]Route

// Router returns the routes of an escaped path, or nil if it has none. It also fills in
// the request's variable parts. Routers stand in for [http.ServeMux], which would
// redirect a key that holds "//" or "..".
type Router func(path string, r *Request) Methods

var errNoSuchRoute = &Problem{Status: http.StatusNotFound, Code: "no_such_route", Detail: "there is no such route; try /v1/status, or /v1/trees/{tree}/keys/{key}"}

func (h *handler) findRoute(w http.ResponseWriter, r *Request) (Route, error) {
	path := r.URL.EscapedPath()
	if !strings.HasPrefix(path, "/") {
		// http.StripPrefix took the slash too.
		path = "/" + path
	}
	for _, router := range h.routers {
		if methods := router(path, r); methods != nil {
			return methods.find(w, r.Method)
		}
	}
	return Route{}, errNoSuchRoute
}

func (m Methods) find(w http.ResponseWriter, method string) (Route, error) {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	found, ok := m[method]
	if !ok {
		allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
		w.Header().Set("Allow", allowed)
		return Route{}, &Problem{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Detail: "this route takes " + allowed}
	}
	return found, nil
}
