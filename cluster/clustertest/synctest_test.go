package clustertest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestASiteRunsInABubble(t *testing.T) {
	forEachFault(t, func(t *testing.T, f fault) {
		synctest.Test(t, func(t *testing.T) {
			site := clustertest.NewSite(t)
			tree, old := site.Client().Tree("t"), site.Primary()
			f.strike(old)
			put(t, tree, "key", "value")
			time.Sleep(10 * time.Second)
			f.mend(old)
			site.WaitHealth(kv.HealthProtected)
			wantValue(t, old.Embedded().Tree("t"), "key", "value")
		})
	})
}

// On the bubble's clock a busy machine changes nothing, so the time can be checked.
func TestWritesAndWatchesResumeWithinTwoTimeouts(t *testing.T) {
	forEachFault(t, func(t *testing.T, f fault) {
		synctest.Test(t, func(t *testing.T) {
			var timeout time.Duration
			site := clustertest.NewSite(t, clustertest.Configure(func(c *cluster.Config) { timeout = c.Timing.HeartbeatTimeout }))
			tree := site.Client().Tree("t")
			var struck time.Time
			for change, err := range tree.Watch(within(t, patience)) {
				if must(t, err); change.Kind == kv.ChangePut {
					break
				}
				if struck.IsZero() {
					struck = time.Now()
					f.strike(site.Primary())
					put(t, tree, "key", "value")
				}
			}
			if took := time.Since(struck); took > 2*timeout {
				t.Errorf("the write reached the watch after %v", took)
			}
		})
	})
}
