package cluster_test

import (
	"context"
	"fmt"
	"os"

	"github.com/heliograph-kv/heliograph/cluster"
)

// Every node of a site makes this call, and the primary's function runs.
func ExampleNode_WhilePrimary() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	node, err := cluster.Open(context.Background(), cluster.Config{Dir: dir})
	check(err)
	defer node.Close()

	check(node.WhilePrimary(context.Background(), func(term context.Context) error {
		// Had another node taken over, this write would get kv.ErrDeposed.
		number, err := node.Counters("invoices").Add(term, "last", 1)
		fmt.Println("invoice", number)
		return err
	}))
	// Output: invoice 1
}
