package etcdapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
)

// These tests are of what a real etcd cannot be compared on. The module in ./suites has the rest.

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %s", err, text)
	}
}

// wantTimeout checks that a call waits out its deadline. The node is told the deadline too, and may notice it first.
func wantTimeout(t *testing.T, call func(context.Context) error) {
	t.Helper()
	deadline := time.Now().Add(300 * time.Millisecond)
	brief, cancel := context.WithDeadline(t.Context(), deadline)
	defer cancel()
	err := call(brief)
	if left := time.Until(deadline); left > 0 {
		t.Errorf("got %v with %v left, want the call to wait", err, left)
	}
	if !errors.Is(err, rpctypes.ErrGRPCTimeout) {
		wantError(t, err, "DeadlineExceeded")
	}
}

// client has a connection of its own.
type client struct {
	t    *testing.T
	conn *grpc.ClientConn
	pb.KVClient
	pb.LeaseClient
}

func serve(t *testing.T, node *cluster.Node) *Server {
	server := must(Serve(t.Context(), node, Config{Listen: "127.0.0.1:0"}))
	t.Cleanup(func() { server.Close() })
	return server
}

func serveAlone(t *testing.T) *Server { return serve(t, clustertest.NewNode(t).Embedded()) }

// serveMirror returns a site, and a server on its mirror.
func serveMirror(t *testing.T) (site *clustertest.Site, mirror *clustertest.Node, server *Server) {
	site = clustertest.NewSite(t, clustertest.WithWitness())
	if mirror = site.Nodes()[0]; mirror == site.Primary() {
		mirror = site.Nodes()[1]
	}
	return site, mirror, serve(t, mirror.Embedded())
}

func dial(t *testing.T, server *Server, options ...grpc.DialOption) client {
	conn := must(grpc.NewClient("passthrough:///"+server.Addr(), append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1 << 30)),
	}, options...)...))
	t.Cleanup(func() { conn.Close() })
	return client{t, conn, pb.NewKVClient(conn), pb.NewLeaseClient(conn)}
}

func (c client) put(key string, value []byte) int64 {
	return must(c.Put(c.t.Context(), &pb.PutRequest{Key: []byte(key), Value: value})).Header.Revision
}

func (c client) fill(keys, valueBytes int) {
	for i := range keys {
		c.put(fmt.Sprintf("key/%05d", i), make([]byte, valueBytes))
	}
}

func everyKey() *pb.RangeRequest { return &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}} }

func creating(r *pb.WatchCreateRequest) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: r}}
}

var askProgress = &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: new(pb.WatchProgressRequest)}}

// watchAll opens a stream with a watch on every key, and reads nothing from it.
func (c client) watchAll(r *pb.WatchCreateRequest) pb.Watch_WatchClient {
	r.Key, r.RangeEnd = []byte{0}, []byte{0}
	stream := must(pb.NewWatchClient(c.conn).Watch(c.t.Context()))
	must(0, stream.Send(creating(r)))
	return stream
}
