package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
)

// The benchmarks add this file to cmd/heliograph when they are asked for profiles.
func init() {
	go func() { log.Fatal(http.ListenAndServe(os.Getenv("PROFILER_ADDRESS"), nil)) }()
}
