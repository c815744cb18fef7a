package httpapi

import (
	_ "embed"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/dashboard"
)

// openAPI is written by hand; a test holds it to the routes.
//
//go:embed openapi.yaml
var openAPI []byte

func (a *api) sendOpenAPI(w http.ResponseWriter, _ *request) error {
	// Not application/yaml, which a browser would save and not show.
	return a.send(w, "text/yaml; charset=utf-8", openAPI)
}

func (a *api) dashboardPage(w http.ResponseWriter, r *request) error {
	dashboard.ServePage(w, r.Request)
	return nil
}

func (a *api) dashboardFile(w http.ResponseWriter, r *request) error {
	dashboard.ServeFile(w, r.Request, r.file)
	return nil
}
