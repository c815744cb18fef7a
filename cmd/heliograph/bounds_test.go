//go:build unix

package main

import (
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

func TestLeakedConnectionsDoNotUseUpTheDescriptors(t *testing.T) {
	t.Parallel()
	port, err := localsite.FreePorts(1)
	check(t, err)
	address := localsite.Address(port)
	node := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -n 256 && exec heliograph serve --dir "$0" --api "$1" --log-size 1MiB`, t.TempDir(), address)
	node.Stderr = t.Output()
	check(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	alive := func() bool {
		response, err := http.Get("http://" + address + "/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	eventually.Holds(t, "the node is up", alive)

	for range 300 {
		conn, err := net.Dial("tcp", address)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
	}
	client, err := kv.Dial(patiently(t), kv.ClientConfig{Endpoints: []string{address}})
	check(t, err)
	defer client.Close()
	// Each fills a segment of the log, so the next needs a file.
	for range 10 {
		_, err := client.Tree("t").Put(patiently(t), "k", []byte(strings.Repeat("v", 200<<10)))
		check(t, err)
	}
	if !alive() {
		t.Error("the node does not answer its probe")
	}
}
