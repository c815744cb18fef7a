package cluster_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"

	"github.com/heliograph-kv/heliograph/cluster"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	node, err := cluster.Open(ctx, cluster.Config{Dir: dir})
	check(err)
	defer node.Close()

	users := node.Tree("users")
	_, err = users.Put(ctx, "ada", []byte("hello"))
	check(err)
	entry, err := users.Get(ctx, "ada")
	check(err)
	fmt.Printf("%s: %s\n", entry.Key, entry.Value)
	// Output: ada: hello
}

// A service would run one of these nodes in each of three processes.
func ExampleOpen_threeNodes() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	roles := map[string]cluster.Role{"n0": cluster.RoleData, "n1": cluster.RoleData, "n2": cluster.RoleWitness}
	founders, listeners := map[string]string{}, map[string]net.Listener{}
	for name := range roles {
		listeners[name], err = net.Listen("tcp", "127.0.0.1:0")
		check(err)
		founders[name] = listeners[name].Addr().String()
	}
	nodes := map[string]*cluster.Node{}
	for name, role := range roles {
		nodes[name], err = cluster.Open(ctx, cluster.Config{
			Dir: filepath.Join(dir, name), Name: name, Role: role,
			Site:    cluster.SiteConfig{Founders: founders},
			Network: cluster.NetworkConfig{Listener: listeners[name]},
		})
		check(err)
		defer nodes[name].Close()
	}

	_, err = nodes["n0"].Tree("users").Put(ctx, "ada", []byte("hello"))
	check(err)
	entry, err := nodes["n1"].Tree("users").Get(ctx, "ada")
	check(err)
	fmt.Printf("%s: %s\n", entry.Key, entry.Value)
	// Output: ada: hello
}
