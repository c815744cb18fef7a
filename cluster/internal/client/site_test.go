package client_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is the real API over a scripted site, so that a test decides the roles.
type node struct {
	// Node is nil, and stands for the methods that no test here calls.
	service.Node
	name    string
	address string
	server  *front.Server
	frozen  atomic.Bool
	// stuck counts the writes that reached the node while it was frozen.
	stuck atomic.Int64

	mu      sync.Mutex
	route   model.Route
	batches []*messages.Batch
	traffic bytes.Buffer
	// paths and tokens are those of every request.
	paths, tokens []string
	listed        []*messages.Endpoint
	// afterPage runs after each page of a scan, which never ends by itself.
	afterPage func() error
}

func primary(term uint64) model.Route {
	return model.Route{SiteID: 1, Term: term, KnowsPrimary: true, Primary: true, Clock: 42}
}

func mirror(term uint64) model.Route {
	return model.Route{SiteID: 1, Term: term, KnowsPrimary: true, Clock: 42}
}

var witness = model.Route{SiteID: 1, Term: 1, KnowsPrimary: true, Witness: true}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func startNode(t *testing.T, name string, route model.Route) *node {
	return startNodeOn(t, listen(t), nil, name, route)
}

func startNodeOn(t *testing.T, listener net.Listener, secured *tls.Config, name string, route model.Route) *node {
	n := &node{name: name, address: listener.Addr().String()}
	n.route.NodeID = uint64(listener.Addr().(*net.TCPAddr).Port)
	n.become(route)
	served := service.New(service.Config{Node: n, Status: func(context.Context) (kv.Status, error) { return kv.Status{Name: name}, nil }})
	t.Cleanup(served.Close)
	api := front.NewHandler(served, nil, rpc.Router)
	n.server = front.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		n.mu.Lock()
		n.traffic.Write(body)
		n.paths = append(n.paths, r.URL.Path)
		n.tokens = append(n.tokens, r.Header.Values("Authorization")...)
		n.mu.Unlock()
		if n.frozen.Load() {
			if r.URL.Path == "/v1/rpc/write" {
				n.stuck.Add(1)
			}
			<-r.Context().Done()
			return
		}
		api.ServeHTTP(w, r)
	}), secured, nil)
	t.Cleanup(n.server.Close)
	return n
}

func (n *node) become(route model.Route) {
	n.mu.Lock()
	defer n.mu.Unlock()
	route.NodeID = n.route.NodeID
	n.route = route
}

func (n *node) written() []*messages.Batch {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.batches
}

func (n *node) Route() model.Route {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.route
}

func (n *node) Endpoints() []*messages.Endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listed
}

func (n *node) Call(_ context.Context, call *messages.Call) *messages.Reply {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.route.KnowsPrimary {
		return &messages.Reply{Code: messages.Code_NO_PRIMARY, Reason: "waiting for n0"}
	}
	if batch := call.GetBatch(); batch != nil {
		n.batches = append(n.batches, batch)
	}
	return &messages.Reply{Result: &messages.BatchResult{FirstTime: 1}}
}

func (n *node) Get(*messages.ReadKey) (*messages.KeyValue, error) {
	return &messages.KeyValue{Value: []byte(n.name), Time: 1}, nil
}

// Watch sends an endless feed whose keys are the node's name. Like a real node, it
// is silent while it is frozen or knows no primary.
func (n *node) Watch(ctx context.Context, request *messages.WatchRequest, relay model.Relay, page func(*messages.WatchPage) bool) error {
	for index := request.From.GetPosition().GetIndex(); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if n.frozen.Load() || !n.Route().KnowsPrimary {
			continue
		}
		index++
		next := &messages.WatchPage{
			Changes: []*messages.Change{{Record: &messages.Record{Key: []byte(n.name), Value: fmt.Append(nil, index)}, Index: new(index)}},
			Next:    &messages.WatchPoint{Position: &messages.Position{Feed: 1, Index: index}},
		}
		err := relay(model.Changes, func() error {
			if !page(next) {
				return model.ErrEnough
			}
			return nil
		})
		if err != nil {
			return model.UnlessEnough(err)
		}
	}
	return nil
}

func (n *node) Lookup(*messages.LookupRequest) (*messages.Lookup, error) {
	return new(messages.Lookup), nil
}

func (n *node) Trees() ([]*messages.TreeInfo, error)          { return nil, nil }
func (n *node) Scan(*messages.KeyRange) (model.Cursor, error) { return &cursor{node: n}, nil }

func (n *node) Backup(w io.Writer, _ *messages.BackupRequest, _ time.Time, relay model.Relay) error {
	err := relay(model.Changes, func() error {
		_, err := w.Write(make([]byte, 3<<20))
		return err
	})
	return errors.Join(err, errors.New("the disk failed"))
}

type cursor struct {
	node  *node
	begun bool
}

func (c *cursor) Close() {}

func (c *cursor) Rewind() { panic("no page here is large enough to be dropped") }

func (c *cursor) Next() ([]*messages.KeyValue, error) {
	if c.begun && c.node.afterPage != nil {
		if err := c.node.afterPage(); err != nil {
			return nil, err
		}
	}
	c.begun = true
	return []*messages.KeyValue{{Key: []byte("k"), Value: make([]byte, 64<<10), Time: 1}}, nil
}

// balance starts a round-robin TCP load balancer, and returns its address.
func balance(t *testing.T, nodes ...*node) string {
	listener := listen(t)
	var running sync.WaitGroup
	running.Go(func() {
		for turn := 0; ; turn++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", nodes[turn%len(nodes)].address)
			if err != nil {
				near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, back}, {back, near}} {
				running.Go(func() {
					_, _ = io.Copy(ends[0], ends[1])
					ends[0].Close()
				})
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func dial(t *testing.T, endpoints ...string) *kv.Client {
	t.Helper()
	return dialWith(t, kv.ClientConfig{Endpoints: endpoints})
}

func dialWith(t *testing.T, config kv.ClientConfig) *kv.Client {
	t.Helper()
	client, err := kv.Dial(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

// eachWay runs test with the nodes as endpoints, and behind a load balancer.
func eachWay(t *testing.T, test func(t *testing.T, reach func(...*node) *kv.Client)) {
	t.Run("direct", func(t *testing.T) {
		test(t, func(nodes ...*node) *kv.Client {
			var endpoints []string
			for _, n := range nodes {
				endpoints = append(endpoints, n.address)
			}
			return dial(t, endpoints...)
		})
	})
	t.Run("balanced", func(t *testing.T) {
		test(t, func(nodes ...*node) *kv.Client { return dial(t, balance(t, nodes...)) })
	})
}

func put(t *testing.T, client *kv.Client) {
	t.Helper()
	if _, err := client.Tree("hidden").Put(t.Context(), "hidden", []byte("hidden")); err != nil {
		t.Error(err)
	}
}

// putUntil writes until a write reaches n.
func putUntil(t *testing.T, client *kv.Client, n *node) {
	t.Helper()
	before := len(n.written())
	eventually.Holds(t, "a write reaches "+n.name, func() bool {
		put(t, client)
		return t.Failed() || len(n.written()) > before
	})
}
