package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const defaultProfileSeconds, maxProfileSeconds = 30, 300

// profiling lets the process take one profile at a time.
var profiling sync.Mutex

// sendProfile stands in for package net/http/pprof, whose import would add its routes to a
// host program's default mux.
func sendProfile(w http.ResponseWriter, r *front.Request) error {
	seconds, secondsErr := r.Query.Count("seconds", maxProfileSeconds)
	debug, debugErr := r.Query.Count("debug", 2)
	named := pprof.Lookup(r.File)
	switch err := errors.Join(secondsErr, debugErr); {
	case err != nil:
		return err
	case named == nil && r.File != "profile":
		return &front.Problem{Status: http.StatusNotFound, Code: "no_such_route", Detail: "there is no such profile; try profile (of the CPU), heap, allocs or goroutine"}
	case named != nil && seconds != 0:
		return front.Invalid("only the CPU's profile takes seconds")
	case !profiling.TryLock():
		return fmt.Errorf("%w: another profile is being taken", kv.ErrOverloaded)
	}
	defer profiling.Unlock()

	var profile bytes.Buffer
	var err error
	if named != nil {
		err = named.WriteTo(&profile, debug)
	} else {
		err = profileCPU(w, r, &profile, time.Duration(cmp.Or(seconds, defaultProfileSeconds))*time.Second)
	}
	switch {
	case err != nil:
		return err
	case named != nil && debug != 0:
		return front.Send(w, r, "text/plain; charset=utf-8", profile.Bytes())
	}
	return front.Send(w, r, "application/octet-stream", profile.Bytes())
}

func profileCPU(w http.ResponseWriter, r *front.Request, profile *bytes.Buffer, duration time.Duration) error {
	if err := pprof.StartCPUProfile(profile); err != nil {
		return fmt.Errorf("%w: %w", kv.ErrOverloaded, err)
	}
	defer pprof.StopCPUProfile()
	ctx, cancel := front.UntilShutdown(r)
	defer cancel()
	defer front.Unhurried(w)()
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return nil
}
