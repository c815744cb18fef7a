// Package dashboard is the page that a node serves at its root. It is not for import.
//
// The page is the files in web/, exactly as they are written. They hold nothing of
// the site, so they need no token; the page then calls the HTTP API as any client
// would. Every URL in it is relative, so a host may mount it under a prefix.
//
// Its tests drive the chromium on PATH, and with -screenshots DIR save what it shows.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed web
var files embed.FS

// policy allows only the page's own files and API, and makes it an error for a
// script to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Has reports whether the page has a file of that name.
func Has(name string) bool {
	info, err := fs.Stat(files, "web/"+name)
	return err == nil && !info.IsDir() && name != "index.html"
}

// ServePage serves the page, which looks for its files under dashboard/ beside it.
func ServePage(w http.ResponseWriter, r *http.Request) {
	// Relative URLs stay under a host's prefix only if that ends in a slash.
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); r.URL.Path == "" && asked != "" && !strings.HasSuffix(asked, "/") {
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	ServeFile(w, r, "index.html")
}

// ServeFile serves a file for which [Has] is true.
func ServeFile(w http.ResponseWriter, r *http.Request, name string) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	// Or an upgrade could leave a browser with files of two releases.
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, files, "web/"+name)
}
