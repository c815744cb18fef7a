// Package site runs two data nodes and a witness as processes. It imports only the standard library,
// so that it can be copied into another module's tests.
package site

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Config describes a site.
type Config struct {
	Binary string
	// Host is the site's loopback address. The default is a random one.
	Host string
	// Flags are for every node, and DataFlags for the data nodes.
	Flags, DataFlags []string
	// Proxied has the nodes listen apart from the addresses that their peers dial. The caller joins the two.
	Proxied bool
	// TLS and Token are what a client of the API needs.
	TLS   *tls.Config
	Token string
}

// Site is three nodes, of which the last is the witness.
type Site struct {
	Config
	Nodes [3]*Node
	t     testing.TB
}

// Node is one of them.
type Node struct {
	Name, Dir string
	// Peer is the address that other nodes dial, and Listen the one that it listens on.
	API, Etcd, Peer, Listen string

	site    *Site
	args    []string
	process *exec.Cmd
}

// RandomHost returns a loopback address on which every port is very likely to be free.
func RandomHost() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// Plan returns a site whose nodes have not been started. They are killed when the test ends.
func Plan(t testing.TB, config Config) *Site {
	if config.Host == "" {
		config.Host = RandomHost()
	}
	s, dir := &Site{Config: config, t: t}, t.TempDir()
	var founders []string
	for i := range s.Nodes {
		address := func(port int) string { return fmt.Sprintf("%s:%d", config.Host, port+i) }
		n := &Node{site: s, Name: fmt.Sprint("n", i), API: address(7400), Etcd: address(7410), Peer: address(7420), Listen: address(7420)}
		if n.Dir = filepath.Join(dir, n.Name); config.Proxied {
			n.Listen = address(7430)
		}
		s.Nodes[i], founders = n, append(founders, n.Name+"="+n.Peer)
	}
	for i, n := range s.Nodes {
		n.args = append([]string{"serve", "--name", n.Name, "--dir", n.Dir, "--api", n.API, "--listen", n.Listen, "--founders", strings.Join(founders, ",")}, config.Flags...)
		if i == len(s.Nodes)-1 {
			n.args, n.Etcd = append(n.args, "--role", "witness"), ""
		} else {
			n.args = append(append(n.args, "--etcd", n.Etcd), config.DataFlags...)
		}
		t.Cleanup(n.end)
	}
	return s
}

// Start returns a site that is protected.
func Start(t testing.TB, config Config) *Site { return Plan(t, config).Start() }

// Start starts every node, and waits until the site is protected.
func (s *Site) Start() *Site {
	for _, n := range s.Nodes {
		n.Start()
	}
	s.Settle()
	return s
}

// Endpoints returns the data nodes' addresses for etcd's protocol.
func (s *Site) Endpoints() []string { return []string{s.Nodes[0].Etcd, s.Nodes[1].Etcd} }

// Settle waits until every node finds the site protected, and returns its data nodes.
func (s *Site) Settle() (primary, mirror *Node) {
	s.t.Helper()
	Await(s.t, time.Minute, "the site to be protected", func() error {
		primary, mirror = nil, nil
		for _, n := range s.Nodes {
			switch status, err := n.Status(); {
			case err != nil:
				return err
			case status.Health != "protected" || !status.Ready:
				return fmt.Errorf("%s finds it %s: %s", n.Name, status.Health, status.Reason)
			case status.Role == "primary":
				primary = n
			case status.Role == "mirror":
				mirror = n
			}
		}
		if primary == nil || mirror == nil {
			return fmt.Errorf("the primary is %v, and the mirror %v", primary, mirror)
		}
		return nil
	})
	return primary, mirror
}

// Await fails the test unless check returns nil in time.
func Await(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Since(began) > limit {
			t.Fatalf("waited %v for %s: %v", limit, what, err)
		}
	}
}

// Status is the part of a node's that the tests need.
type Status struct {
	Role, Health, Reason string
	Ready                bool
	Term                 uint64
	Members              []struct{ Name, ID string }
}

// Status asks the node.
func (n *Node) Status() (status Status, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	scheme := "http"
	if n.site.TLS != nil {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+n.API+"/v1/status", nil)
	if err != nil {
		return status, err
	}
	if n.site.Token != "" {
		request.Header.Set("Authorization", "Bearer "+n.site.Token)
	}
	response, err := (&http.Transport{TLSClientConfig: n.site.TLS, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	return status, json.NewDecoder(response.Body).Decode(&status)
}

// Start starts a process for a node that has none.
func (n *Node) Start() {
	log, err := os.OpenFile(n.Dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		n.site.t.Fatal(err)
	}
	defer log.Close()
	n.process = exec.Command(n.site.Binary, append(n.args, "--stop-with-stdin")...)
	n.process.Stderr = log
	// The pipe closes with the test's process, however that ends.
	if _, err = n.process.StdinPipe(); err == nil {
		err = n.process.Start()
	}
	if err != nil {
		n.site.t.Fatal(err)
	}
}

// Signal sends one to the node's process.
func (n *Node) Signal(signal syscall.Signal) {
	if err := n.process.Process.Signal(signal); err != nil {
		n.site.t.Error(err)
	}
}

// Kill ends the node's process with no warning, if it has one.
func (n *Node) Kill() {
	if n.process != nil {
		_, _ = n.process.Process.Kill(), n.process.Wait() // Both say only that it has ended.
		n.process = nil
	}
}

func (n *Node) end() {
	if n.Kill(); n.site.t.Failed() {
		log, _ := os.ReadFile(n.Dir + ".log") // It has none if it never started.
		n.site.t.Logf("the end of the log of %s:\n%s", n.Name, log[max(0, len(log)-2<<10):])
	}
}
