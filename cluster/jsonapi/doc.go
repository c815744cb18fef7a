// Package jsonapi decodes the JSON of requests, for the HTTP API and the command. It refuses
// whatever package json would misread in silence. It is not for import.
package jsonapi
