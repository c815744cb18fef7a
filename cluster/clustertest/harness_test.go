package clustertest_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// patience is how long a test waits for what should come far sooner.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fault struct {
	name         string
	strike, mend func(*clustertest.Node)
}

var faults = []fault{
	{"killed", (*clustertest.Node).Kill, (*clustertest.Node).Restart},
	{"cut off", (*clustertest.Node).CutOff, (*clustertest.Node).Heal},
}

func forEachFault(t *testing.T, test func(*testing.T, fault)) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func put(t *testing.T, tree *kv.Tree, key, value string) {
	t.Helper()
	_, err := tree.Put(within(t, patience), key, []byte(value))
	must(t, err)
}

func wantValue(t *testing.T, tree *kv.Tree, key, want string) {
	t.Helper()
	entry, err := tree.Get(within(t, patience), key)
	if err != nil || string(entry.Value) != want {
		t.Fatalf("%s is %.20q, %v; want %.20q", key, entry.Value, err, want)
	}
}
