package clustertest_test

import (
	"testing"
	"testing/synctest"
	"time"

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
