package etcdapi

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const replyBudget = 64 << 20

func (o *outbox) unsentBytes() (total int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for p := range o.parcels {
		total += p.unsentBytes
	}
	return total
}

func TestStalledReadersLoseTheirConnectionWhenOthersNeedTheMemory(t *testing.T) {
	server := serveAlone(t)
	healthy, stalled := dial(t, server), dial(t, server, grpc.WithStaticStreamWindowSize(64<<10))
	const valueBytes, readers = 1 << 20, 100
	healthy.fill(2, valueBytes)
	streams := make([]pb.Watch_WatchClient, readers)
	for i := range streams {
		streams[i] = stalled.watchAll(&pb.WatchCreateRequest{StartRevision: 2})
	}
	eventually.Holds(t, "the budget to be spent", func() bool {
		if held := server.outbox.unsentBytes(); held > replyBudget {
			t.Fatalf("%d bytes wait for their readers", held)
		}
		return server.service.RepliesAreAwaited()
	})
	if reply := must(healthy.Range(t.Context(), &pb.RangeRequest{Key: []byte("key/00000")})); len(reply.Kvs[0].Value) != valueBytes {
		t.Errorf("the healthy client got %d bytes", len(reply.Kvs[0].Value))
	}
	eventually.Holds(t, "the memory to come back", func() bool { return server.outbox.unsentBytes() == 0 && server.calls.Load() == 0 })
	var err error
	for err == nil {
		_, err = streams[0].Recv()
	}
	wantError(t, err, "Unavailable")
}

func TestAWatchThatWaitsForMemoryMissesNothing(t *testing.T) {
	server := serveAlone(t)
	c := dial(t, server)
	const keys, valueBytes = 20, 100 << 10
	c.fill(keys, valueBytes)
	c.fill(keys, valueBytes)
	other := server.service.Identify(service.Credentials{})
	defer other.Close()
	must(0, other.HoldReply(replyBudget))
	stream := c.watchAll(&pb.WatchCreateRequest{StartRevision: 2, PrevKv: true})
	eventually.Holds(t, "the watch to wait", server.service.RepliesAreAwaited)

	// That leaves room for one page at a time.
	must(0, other.HoldReply(replyBudget-1<<20))
	for next := int64(2); next < 2+2*keys; {
		for _, event := range must(stream.Recv()).Events {
			if event.Kv.ModRevision != next || len(event.Kv.Value) != valueBytes || (len(event.PrevKv.GetValue()) == valueBytes) != (next >= 2+keys) {
				t.Fatalf("for revision %d came %d, with %d bytes and %d before", next, event.Kv.ModRevision, len(event.Kv.Value), len(event.PrevKv.GetValue()))
			}
			next++
		}
	}
}

func TestAReplyIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads over 256 MiB")
	}
	c := dial(t, serveAlone(t))
	const valueBytes = 1 << 20
	c.fill(3, valueBytes)
	read := func(times int) error {
		txn := new(pb.TxnRequest)
		for range times {
			txn.Success = append(txn.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: everyKey()}})
		}
		_, err := c.Txn(t.Context(), txn)
		return err
	}
	wantError(t, read(service.MaxGatheredBytes/valueBytes/3+1), "ResourceExhausted")
	// This one is beyond the budget, and keeps its turn until it is sent.
	must(0, read(25))
	must(0, read(2))
}

func TestCallsAreBounded(t *testing.T) {
	server := serveAlone(t)
	c := dial(t, server)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range maxCalls {
		must(c.LeaseKeepAlive(ctx))
	}
	eventually.Holds(t, "every call to begin", func() bool { return server.calls.Load() == maxCalls })
	_, err := c.Range(t.Context(), everyKey())
	wantError(t, err, "too many requests")
	cancel()
	eventually.Holds(t, "every call to end", func() bool { return server.calls.Load() == 0 })
	c.put("k", nil)
}

func TestRequestsAreBounded(t *testing.T) {
	c := dial(t, serveAlone(t))
	refused := func(txn *pb.TxnRequest, text string) {
		t.Helper()
		_, err := c.Txn(t.Context(), txn)
		wantError(t, err, text)
	}
	putting := func(keyBytes, valueBytes int) *pb.TxnRequest {
		put := &pb.PutRequest{Key: make([]byte, keyBytes), Value: make([]byte, valueBytes)}
		return &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: put}}}}
	}
	must(c.Txn(t.Context(), putting(model.MaxKeyBytes, maxWriteBytes-model.MaxKeyBytes-32)))
	refused(putting(1, maxWriteBytes), "etcdserver: request is too large")
	refused(putting(1, maxMessageBytes), "ResourceExhausted")
	refused(putting(model.MaxKeyBytes+1, 0), "the limit is 4096")

	// Each list is within etcd's limit, and together they are beyond a write's.
	nested := putting(1, 0)
	nested.Success[0] = &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: everyKey()}}
	for range 3 {
		op := &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: nested}}
		nested = new(pb.TxnRequest)
		for range 25 {
			nested.Success = append(nested.Success, op)
		}
	}
	refused(nested, "too many operations")
}

func TestOneWriteHasOnlySoManyRanges(t *testing.T) {
	c := dial(t, serveAlone(t))
	deleting := func(ranges int) error {
		del := &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte("a"), RangeEnd: []byte("b")}}}
		txn := new(pb.TxnRequest)
		for part := range slices.Chunk(slices.Repeat([]*pb.RequestOp{del}, ranges), 64) {
			txn.Success = append(txn.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: &pb.TxnRequest{Success: part}}})
		}
		_, err := c.Txn(t.Context(), txn)
		return err
	}
	must(0, deleting(model.MaxRanges))
	wantError(t, deleting(model.MaxRanges+1), "385 ranges")
}

func TestALongTransactionWaitsForTheBudgetOfOperations(t *testing.T) {
	server := serveAlone(t)
	c := dial(t, server)
	others := make([]service.Caller, 5)
	for i := range others {
		others[i] = server.service.Identify(service.Credentials{})
		must(0, others[i].AwaitOps(t.Context(), model.MaxBatchOps))
	}
	comparing := func(ctx context.Context, count int) error {
		_, err := c.Txn(ctx, &pb.TxnRequest{Compare: slices.Repeat([]*pb.Compare{{Key: []byte("k")}}, count)})
		return err
	}
	must(0, comparing(t.Context(), service.FewOps))
	wantTimeout(t, func(brief context.Context) error { return comparing(brief, service.FewOps+1) })
	for i := range others {
		others[i].Close()
	}
	must(0, comparing(t.Context(), service.FewOps+1))
}

func TestAModestReplyDoesNotWaitForAHugeOne(t *testing.T) {
	server := serveAlone(t)
	c := dial(t, server)
	c.fill(4, 1<<20)
	huge := server.service.IdentifyPatient(service.Credentials{})
	defer huge.Close()
	must(0, huge.Gather(t.Context(), service.MaxGatheredBytes))
	// Each gives its share back, or the later ones would find no room.
	for range 20 {
		if reply := must(c.Range(t.Context(), everyKey())); len(reply.Kvs) != 4 {
			t.Fatalf("the reply has %d keys", len(reply.Kvs))
		}
	}
}

// A reply that was left waiting would later be taken for stalled, and cost its client the connection.
func TestCancelledCallsLeaveNoReplyWaiting(t *testing.T) {
	server := serveAlone(t)
	c := dial(t, server)
	c.fill(1, 20_000)
	var calling sync.WaitGroup
	for range 16 {
		calling.Go(func() {
			for i := range 500 {
				ctx, cancel := context.WithCancel(t.Context())
				timer := time.AfterFunc(time.Duration(i)*4*time.Microsecond, cancel)
				_, _ = c.Range(ctx, &pb.RangeRequest{Key: []byte("key/00000")}) // Either outcome will do.
				timer.Stop()
				cancel()
			}
		})
	}
	calling.Wait()
	eventually.Holds(t, "every call to end", func() bool { return server.outbox.unsentBytes() == 0 && server.calls.Load() == 0 })
}

func TestStrangersCannotShutOthersOut(t *testing.T) {
	server := serveGuarded(t)
	stranger := dial(t, server)
	for range maxStrangersStreams {
		must(pb.NewWatchClient(stranger.conn).Watch(t.Context()))
	}
	eventually.Holds(t, "their streams to begin", func() bool { return server.strangersStreams.Load() == maxStrangersStreams })
	_, err := must(pb.NewWatchClient(stranger.conn).Watch(t.Context())).Recv()
	wantError(t, err, "too many requests")
	for range maxStrangersCalls {
		must(stranger.conn.NewStream(t.Context(), new(grpc.StreamDesc), pb.Auth_Authenticate_FullMethodName))
	}
	eventually.Holds(t, "their calls to begin", func() bool { return server.strangersCalls.Load() == maxStrangersCalls })
	_, err = pb.NewClusterClient(stranger.conn).MemberList(t.Context(), new(pb.MemberListRequest))
	wantError(t, err, "too many requests")

	if calls := server.calls.Load(); calls != 0 {
		t.Errorf("they have %d of the others' calls", calls)
	}
	must(dial(t, server).Put(as(t, strings.Fields(fronttest.OurWriters)[0]), &pb.PutRequest{Key: []byte("k")}))
}
