// Package httpapi is a node's HTTP API: the routes that docs/http.md describes,
// and the Go client's requests under /v1/rpc/. It is not for import.
//
// [New] returns the handler, which a host may mount in its own server. [Serve]
// runs it on a listener of the node's, with limits on connections.
//
// A request passes, in order: the router, the check of its token (or, with no
// tokens, of its origin), the refusal that a witness gives, and the check of its
// query. Nothing reads the body before that, and no error repeats the path.
//
// Plain writes and reads go through the node's own [kv.Client], and so merge with
// each other. The Go client's are merged already, and go straight to the site.
//
// A watch would never finish by itself, so it ends when its server begins to shut
// down, be that the node's or a host's. Its client then resumes elsewhere.
package httpapi
