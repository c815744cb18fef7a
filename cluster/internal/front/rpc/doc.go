// Package rpc serves the Go client's requests, in the form that package rpcwire
// describes. It is not for import.
//
// The client has merged its calls already, and retries them itself. So each route
// decodes a request, makes one attempt through [service.Once], and answers with the
// node's route, from which the client learns where to send the next.
package rpc
