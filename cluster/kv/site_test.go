package kv_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// store is what a node and a client both are.
type store interface {
	Tree(string) *kv.Tree
	Counters(string) *kv.Counters
	Sets(string) *kv.Sets
	Registers(string) *kv.Registers
	Trees(context.Context) ([]kv.TreeInfo, error)
	Commit(context.Context, *kv.Txn, ...kv.WriteOption) (kv.TxnResult, error)
	Read(context.Context, []kv.Ref, ...kv.GetOption) ([]kv.Found, error)
	Leases() *kv.Leases
	Locks(string) *kv.Locks
	DropTree(context.Context, string) error
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

func open(t testing.TB, config cluster.Config) *cluster.Node {
	t.Helper()
	config.Dir = t.TempDir()
	if config.Network.APIListener == nil {
		config.Network.API = "127.0.0.1:0"
	}
	node, err := cluster.Open(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

// openSite returns a protected site's primary, mirror and witness.
func openSite(t testing.TB) (primary, mirror, witness *cluster.Node) {
	t.Helper()
	founders, listeners := map[string]string{}, map[string]net.Listener{}
	for _, name := range []string{"n0", "n1", "n2"} {
		listeners[name] = listen(t)
		founders[name] = listeners[name].Addr().String()
	}
	start := func(name string, role cluster.Role) *cluster.Node {
		return open(t, cluster.Config{
			Name: name, Role: role,
			Site:    cluster.SiteConfig{Founders: founders},
			Network: cluster.NetworkConfig{Listener: listeners[name]},
		})
	}
	primary, mirror, witness = start("n0", cluster.RoleData), start("n1", cluster.RoleData), start("n2", cluster.RoleWitness)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		status, err := primary.Status(t.Context())
		check(t, err)
		switch {
		case status.Health == kv.HealthProtected && status.Role == kv.RolePrimary:
			return primary, mirror, witness
		case status.Health == kv.HealthProtected:
			return mirror, primary, witness
		case time.Now().After(deadline):
			t.Fatalf("the site is not protected: %+v", status)
		}
	}
}

func dial(t testing.TB, nodes ...*cluster.Node) *kv.Client {
	t.Helper()
	var config kv.ClientConfig
	for _, node := range nodes {
		config.Endpoints = append(config.Endpoints, node.APIAddr())
	}
	client, err := kv.Dial(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// eachWay runs test on an embedded node's tree, and on a dialled client's.
func eachWay(t *testing.T, test func(*testing.T, *kv.Tree)) {
	node := open(t, cluster.Config{})
	for name, s := range map[string]store{"embedded": node, "dialled": dial(t, node)} {
		t.Run(name, func(t *testing.T) { test(t, s.Tree(name)) })
	}
}

// eachStore runs test on a fresh node, and on a client of another.
func eachStore(t *testing.T, test func(*testing.T, store)) {
	t.Run("embedded", func(t *testing.T) { test(t, open(t, cluster.Config{})) })
	t.Run("dialled", func(t *testing.T) { test(t, dial(t, open(t, cluster.Config{}))) })
}

// eachFault runs test on a site of three, with a way to lose a node.
func eachFault(t *testing.T, test func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node))) {
	t.Parallel()
	for name, fail := range map[string]func(*clustertest.Node){"killed": (*clustertest.Node).Kill, "cut off": (*clustertest.Node).CutOff} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, clustertest.NewSite(t), fail)
		})
	}
}

// besides returns a site's nodes but one.
func besides(site *clustertest.Site, node *clustertest.Node) []*clustertest.Node {
	return slices.DeleteFunc(site.Nodes(), func(n *clustertest.Node) bool { return n == node })
}

// repeat has some goroutines call work over and over, until stop or an error.
func repeat(t *testing.T, workers int, work func(worker, round int) error) (stop func()) {
	var stopping atomic.Bool
	var working sync.WaitGroup
	for worker := range workers {
		working.Go(func() {
			for round := 0; !stopping.Load(); round++ {
				if err := work(worker, round); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = func() { stopping.Store(true); working.Wait() }
	t.Cleanup(stop)
	return stop
}

// must panics, so that it can wrap a call with two results.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func collect[T any](rows iter.Seq2[T, error]) (all []T, err error) {
	for row, err := range rows {
		if err != nil {
			return all, err
		}
		all = append(all, row)
	}
	return all, nil
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// patient ends a test that would otherwise hang.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func put(t *testing.T, tree *kv.Tree, key, value string, options ...kv.PutOption) kv.Result {
	t.Helper()
	result, err := tree.Put(t.Context(), key, []byte(value), options...)
	check(t, err)
	return result
}

// wantScan compares what a scan yields with "key=value" pairs.
func wantScan(t *testing.T, tree *kv.Tree, want []string, options ...kv.ScanOption) {
	t.Helper()
	var got []string
	for entry, err := range tree.Scan(t.Context(), options...) {
		check(t, err)
		got = append(got, entry.Key+"="+string(entry.Value))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("scanned %q, want %q", got, want)
	}
}
