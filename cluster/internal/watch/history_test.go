package watch

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
)

// One that cannot sleep reads again at once, and so spins.
func TestAFollowerCanSleepBesideOneThatWaitsForTheFuture(t *testing.T) {
	opened, err := state.Open(state.Options{FS: vfs.NewMem(), Dir: "state", Failed: func(err error) { t.Error(err) }})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	hub := NewHub(opened, func() bool { return true })
	early, present := hub.Follow("t"), hub.Follow("t")
	defer early.Close()
	defer present.Close()

	everyKey := model.Spans{{}}
	early.Sleep(everyKey, 1000)
	eventually.Holds(t, "the other to sleep", func() bool {
		defer present.Wake()
		return len(present.Sleep(everyKey, 1)) == 0
	})
	if through := early.Wake(); through != 1000 {
		t.Errorf("the early one is now through revision %d", through)
	}
}
