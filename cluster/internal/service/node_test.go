package service_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node answers every call at once. Its trees are empty, and its watches are quiet.
type node struct {
	// Node is nil, and stands for the methods that no test here calls.
	service.Node
	witness bool
	// calls counts all but the questions about its route.
	calls atomic.Int64
}

// serve returns a service of n, whose tokens are the names of their access.
func serve(t *testing.T, n *node) *service.Service {
	tokens, err := trust.TokensFrom([]trust.Listing{
		{Token: "read", Access: "read"}, {Token: "write", Access: "write"}, {Token: "admin", Access: "admin"}, {Token: "backup", Access: "backup"},
	}, false)
	if err != nil {
		t.Fatal(err)
	}
	status := func(context.Context) (kv.Status, error) { return kv.Status{Primary: "n0", Reason: "n1 is behind"}, nil }
	served := service.New(service.Config{Node: n, Status: status, Metrics: prometheus.NewRegistry(), Tokens: tokens})
	t.Cleanup(served.Close)
	return served
}

func identify(served *service.Service, token string) *service.Caller {
	return new(served.Identify(service.Credentials{Token: token, HasToken: token != ""}))
}

func (n *node) Route() model.Route { return model.Route{Witness: n.witness} }

func (n *node) Call(context.Context, *messages.Call) *messages.Reply {
	n.calls.Add(1)
	return &messages.Reply{Target: "n0"}
}

func (n *node) Get(*messages.ReadKey) (*messages.KeyValue, error) {
	n.calls.Add(1)
	return nil, nil
}

func (n *node) Lookup(*messages.LookupRequest) (*messages.Lookup, error) {
	n.calls.Add(1)
	return new(messages.Lookup), nil
}

func (n *node) Follow(string) (model.Follower, <-chan struct{}, error) {
	n.calls.Add(1)
	return nil, nil, errors.ErrUnsupported
}

func (n *node) Scan(*messages.KeyRange) (model.Cursor, error) {
	n.calls.Add(1)
	return emptyCursor{}, nil
}

func (n *node) Trees() ([]*messages.TreeInfo, error) {
	n.calls.Add(1)
	return nil, nil
}

func (n *node) Watch(ctx context.Context, _ *messages.WatchRequest, _ model.Relay, page func(*messages.WatchPage) bool) error {
	n.calls.Add(1)
	if page(new(messages.WatchPage)) {
		<-ctx.Done()
	}
	return nil
}

func (n *node) Backup(io.Writer, *messages.BackupRequest, time.Time, model.Relay) error {
	n.calls.Add(1)
	return nil
}

func (n *node) Endpoints() []*messages.Endpoint {
	n.calls.Add(1)
	return nil
}

type emptyCursor struct{}

func (emptyCursor) Next() ([]*messages.KeyValue, error) { return nil, nil }
func (emptyCursor) Rewind()                             {}
func (emptyCursor) Close()                              {}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}
