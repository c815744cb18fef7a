//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

// leaveWaiting puts a request in the socket of a node that may be frozen. The
// function that it returns reads the answer.
func leaveWaiting(t *testing.T, node *localsite.Node, method, key, body string) func() (int, string) {
	t.Helper()
	conn, err := net.Dial("tcp", node.API)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	request, err := http.NewRequest(method, "http://"+node.API+"/v1/trees/t/keys/"+key, strings.NewReader(body))
	check(t, err)
	check(t, request.Write(conn))
	return func() (int, string) {
		check(t, conn.SetReadDeadline(time.Now().Add(patience)))
		response, err := http.ReadResponse(bufio.NewReader(conn), request)
		check(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		check(t, err)
		return response.StatusCode, string(text)
	}
}

func TestThawedPrimaryServesNothingFromItsOldTerm(t *testing.T) {
	t.Parallel()
	site := startSite(t, 3)
	tree := site.dial(t).Tree("t")
	load := site.startWriters(t)

	for round := range 2 {
		_, err := tree.Put(patiently(t), "k", []byte("old"))
		check(t, err)
		frozen := site.settle(t)
		check(t, frozen.Process().Signal(syscall.SIGSTOP))
		_, err = site.Successor(patiently(t), frozen)
		check(t, err)
		_, err = tree.Put(patiently(t), "k", []byte("new"))
		check(t, err)
		check(t, load.Await(patiently(t), 100))

		var reads []func() (int, string)
		writes := map[string]func() (int, string){}
		for i := range 10 {
			key := fmt.Sprint("waiting-", round, "-", i)
			reads = append(reads, leaveWaiting(t, frozen, http.MethodGet, "k", ""))
			writes[key] = leaveWaiting(t, frozen, http.MethodPut, key, "v")
		}
		check(t, frozen.Process().Signal(syscall.SIGCONT))

		// The node retries until it knows the new primary, so each gets its answer from there.
		for _, answer := range reads {
			if code, body := answer(); code != http.StatusOK || body != "new" {
				t.Errorf("a waiting read got %d %q", code, body)
			}
		}
		for key, answer := range writes {
			code, body := answer()
			if _, err := tree.Get(patiently(t), key); code/100 != 2 || err != nil {
				t.Errorf("a waiting write got %d %q, and reading it gave %v", code, body, err)
			}
		}
	}
	site.settle(t)
	wantNoErrorOrLoss(t, load)
}

func TestRollingRestartFailsNoWrite(t *testing.T) {
	long(t)
	site := startSite(t, 3)
	load := site.startWriters(t)
	// In this order each data node is stopped just after the other, and just after the witness, came back.
	for _, i := range []int{0, 1, 2, 0, 2, 1, 0} {
		node := site.Nodes[i]
		check(t, node.Process().Signal(syscall.SIGTERM))
		if ending := node.Ending(); ending != "exit status 0" {
			t.Fatalf("%s ended with %s", node.Name, ending)
		}
		check(t, load.Await(patiently(t), 100))
		check(t, node.Start())
		eventually.Holds(t, node.Name+" is ready", func() bool {
			response, err := http.Get("http://" + node.API + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
	wantNoErrorOrLoss(t, load)
}

func TestEachNodeIsWipedAndReplacedUnderLoad(t *testing.T) {
	long(t)
	// The records outgrow this log, so a new node needs a snapshot.
	site := startSite(t, 3, "--log-size=1MiB")
	for _, name := range dataSets {
		site.run(t, "import", name, dataFile(name), "--key", "id")
	}
	founded := site.status(t, "--wait", "protected").Members
	load := site.startWriters(t)

	for _, node := range site.Nodes {
		node.Kill()
		check(t, os.RemoveAll(node.Dir))
		check(t, load.Await(patiently(t), 100))
		check(t, node.Start())
		site.settle(t)
	}

	wantNoErrorOrLoss(t, load)
	members := site.status(t, "--wait", "protected").Members
	if len(members) != len(founded) {
		t.Fatalf("the members are %+v", members)
	}
	for i, member := range members {
		if member.ID == founded[i].ID || member.Name != founded[i].Name || (member.Role == kv.RoleWitness) != (i == 2) {
			t.Errorf("%+v does not replace %+v", member, founded[i])
		}
	}
	for _, node := range site.Nodes[:2] {
		for _, name := range dataSets {
			endpoints(node.API).wantDataSet(t, name)
		}
	}
}
