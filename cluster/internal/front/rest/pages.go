package rest

import (
	_ "embed"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/dashboard"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
)

// openAPI is written by hand; a test holds it to the routes.
//
//go:embed openapi.yaml
var openAPI []byte

func sendOpenAPI(w http.ResponseWriter, r *front.Request) error {
	// Not application/yaml, which a browser would save and not show.
	return front.Send(w, r, "text/yaml; charset=utf-8", openAPI)
}

func dashboardPage(w http.ResponseWriter, r *front.Request) error {
	dashboard.ServePage(w, r.Request)
	return nil
}

func dashboardFile(w http.ResponseWriter, r *front.Request) error {
	dashboard.ServeFile(w, r.Request, r.File)
	return nil
}
