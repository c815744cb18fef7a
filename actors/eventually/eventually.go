// Package eventually is how this module's tests wait. It is not for import.
package eventually

import (
	"testing"
	"time"
)

// patience is far more than any condition needs on a busy machine.
const patience = 45 * time.Second

// Holds returns once a condition holds, and fails the test if it never does.
func Holds(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
