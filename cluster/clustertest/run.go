package clustertest

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
)

// TB is the part of testing.TB that this package uses.
type TB interface {
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
}

// Run calls fn with a stand-in for a test, and then stops all that was started
// with it. If Fatalf ended fn, Run returns its message, with all else that was
// logged.
func Run(fn func(TB)) error {
	t := new(standIn)
	var running sync.WaitGroup
	for step := func() { fn(t) }; step != nil; step = t.nextCleanup() {
		// Fatalf ends the goroutine that calls it, which must not be the caller's.
		running.Go(step)
		running.Wait()
	}
	if t.Failed() {
		return errors.New(strings.Join(t.log, "\n"))
	}
	return nil
}

type standIn struct {
	mu       sync.Mutex
	cleanups []func()
	log      []string
	failed   bool
}

func (t *standIn) Cleanup(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

// nextCleanup takes the latest cleanup, or returns nil.
func (t *standIn) nextCleanup() (cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.cleanups) - 1; last >= 0 {
		cleanup, t.cleanups = t.cleanups[last], t.cleanups[:last]
	}
	return cleanup
}

func (t *standIn) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed
}

func (t *standIn) Fatalf(format string, args ...any) {
	t.Logf(format, args...)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed = true
	runtime.Goexit()
}

func (t *standIn) Helper() {}

func (t *standIn) Logf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.log = append(t.log, fmt.Sprintf(format, args...))
}
