// Package rest is the HTTP API that docs/http.md and openapi.yaml describe. It is not
// for import.
//
// Each route turns a request into calls on its caller's [kv.Client], and the results
// into JSON. So versions, options and errors mean what they do in Go, and the service
// does the checking, merging and retrying.
package rest
