package etcdapi_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/etcdapi"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A program serves etcd's clients, and reads what they write through its own node.
func ExampleServe() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "heliograph")
	check(err)
	defer os.RemoveAll(dir)
	node, err := cluster.Open(ctx, cluster.Config{Dir: dir})
	check(err)
	defer node.Close()

	server, err := etcdapi.Serve(ctx, node, etcdapi.Config{Listen: "127.0.0.1:0"})
	check(err)
	reply, err := http.Post("http://"+server.Addr()+"/v3/kv/put", "application/json", strings.NewReader(`{"key":"Z3JlZXRpbmc=","value":"aGVsbG8="}`))
	check(err)
	reply.Body.Close()

	entry, err := node.History(etcdapi.DefaultTree).Get(ctx, "greeting")
	check(err)
	fmt.Printf("%s, at revision %d\n", entry.Value, entry.Revision)
	// Output: hello, at revision 2
}
