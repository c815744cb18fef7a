package writeload

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

func TestLostCountsMissingAndChangedWrites(t *testing.T) {
	ctx := t.Context()
	node, err := cluster.Open(ctx, cluster.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	tree := node.Tree("t")
	load := Start(ctx, tree, 4)
	if err := load.Await(ctx, 50); err != nil {
		t.Fatal(err)
	}
	if lost, err := load.Lost(ctx); lost != 0 || err != nil {
		t.Fatalf("lost %d, %v", lost, err)
	}

	if _, err := tree.Delete(ctx, "7"); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"8", "999999999"} {
		if _, err := tree.Put(ctx, key, []byte(value(999999999))); err != nil {
			t.Fatal(err)
		}
	}
	if lost, err := load.Lost(ctx); lost != 2 || err != nil {
		t.Errorf("lost %d, %v; want 2", lost, err)
	}
}
