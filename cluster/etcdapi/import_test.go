package etcdapi

import (
	"context"
	"errors"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestAnImportIsWholeOrUnusable(t *testing.T) {
	ctx, from, node := t.Context(), serveAlone(t), clustertest.NewNode(t)
	source, target := dial(t, from), dial(t, serve(t, node.Embedded()))
	source.fill(200, 10)
	source.fill(5, 1<<20)
	for _, id := range []int64{5, -6} {
		must(source.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: id, TTL: 500}))
	}
	must(source.Put(ctx, &pb.PutRequest{Key: []byte("leased"), Lease: 5}))
	run := func(ctx context.Context, progress func(Imported)) (Imported, error) {
		return Import(ctx, Source{Endpoint: from.Addr()}, node.Client(), DefaultTree, progress)
	}
	unusable := func() {
		t.Helper()
		_, err := target.Range(ctx, everyKey())
		wantError(t, err, "an import into the tree has not ended")
		if _, err := node.Client().History(DefaultTree).Put(ctx, "k", nil); !errors.Is(err, kv.ErrRefused) {
			t.Errorf("a put got %v", err)
		}
	}

	interrupted, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := run(interrupted, func(Imported) { cancel() })
	wantError(t, err, "canceled")
	unusable()
	_, err = run(ctx, func(Imported) { source.put("late", nil) })
	wantError(t, err, `the key "late" was put in etcd meanwhile`)
	unusable()

	done, want, got := must(run(ctx, nil)), must(source.Range(ctx, everyKey())), must(target.Range(ctx, everyKey()))
	if done != (Imported{Keys: 202, Leases: 2, Revision: want.Header.Revision}) || got.Header.Revision != done.Revision {
		t.Errorf("it imported %+v, and the tree is at %d", done, got.Header.Revision)
	}
	if want.Header, got.Header = nil, nil; !proto.Equal(want, got) {
		t.Error("the keys differ")
	}
	watch := target.watchAll(&pb.WatchCreateRequest{StartRevision: done.Revision + 1, PrevKv: true})
	must(watch.Recv())
	must(target.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: -6}))
	must(target.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: 5}))
	if events := must(watch.Recv()).Events; len(events) != 1 || events[0].PrevKv.GetLease() != 5 {
		t.Errorf("the revocation gave %v", events)
	}
	_, err = run(ctx, nil)
	wantError(t, err, "the tree has keys")
}
