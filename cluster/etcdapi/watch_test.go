package etcdapi

import (
	"fmt"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

func TestALargeRevisionIsOneReplyUnlessFragmentsAreAllowed(t *testing.T) {
	c := dial(t, serveAlone(t))
	const keys = 40
	c.fill(keys, 200<<10)
	revision := must(c.DeleteRange(t.Context(), &pb.DeleteRangeRequest{Key: []byte{0}, RangeEnd: []byte{0}})).Header.Revision
	for _, fragment := range []bool{false, true} {
		stream := c.watchAll(&pb.WatchCreateRequest{StartRevision: revision, PrevKv: true, Fragment: fragment})
		must(stream.Recv())
		replies, events := 0, 0
		for more := true; more; replies++ {
			reply := must(stream.Recv())
			more, events = reply.Fragment, events+len(reply.Events)
		}
		if events != keys || (replies > 1) != fragment {
			t.Errorf("with fragment=%v, %d events came in %d replies", fragment, events, replies)
		}
	}
}

// One watch is far behind, and writes go on, while notices are asked for all the time.
func TestProgressNeitherOvertakesNorTrailsAnEvent(t *testing.T) {
	c := dial(t, serveAlone(t))
	c.fill(100, 50<<10)
	stream := c.watchAll(&pb.WatchCreateRequest{WatchId: 1, StartRevision: 102})
	must(0, stream.Send(creating(&pb.WatchCreateRequest{WatchId: 2, Key: []byte{0}, RangeEnd: []byte{0}, StartRevision: 2})))
	const last = 600
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for more := true; more; {
			more = c.put("k", nil) < last
			must(0, stream.Send(askProgress))
		}
	})
	reached := map[int64]int64{1: 101, 2: 1}
	for noticed := int64(0); noticed < last; {
		reply := must(stream.Recv())
		for _, event := range reply.Events {
			if reached[reply.WatchId]++; event.Kv.ModRevision != reached[reply.WatchId] {
				t.Fatalf("watch %d got revision %d for %d", reply.WatchId, event.Kv.ModRevision, reached[reply.WatchId])
			}
		}
		if reply.WatchId == noWatch {
			if noticed = reply.Header.Revision; reached[1] != noticed || reached[2] != noticed {
				t.Fatalf("a notice of %d came with the watches at %v", noticed, reached)
			}
		}
	}
}

func TestAMirrorHoldsAWatchUntilItHasReachedItsRevision(t *testing.T) {
	site, mirror, server := serveMirror(t)
	atPrimary := dial(t, serve(t, site.Primary().Embedded()))
	dial(t, server).put("first", nil)
	mirror.CutOff()
	atPrimary.put("early", nil)
	revision := atPrimary.put("wanted", nil)
	stream := dial(t, server).watchAll(&pb.WatchCreateRequest{StartRevision: revision})
	must(stream.Recv())
	must(0, stream.Send(askProgress))
	mirror.Heal()
	if reply := must(stream.Recv()); len(reply.Events) != 1 || string(reply.Events[0].Kv.Key) != "wanted" {
		t.Errorf("the watch got %v", reply)
	}
}

func TestADropCancelsWatches(t *testing.T) {
	site, _, server := serveMirror(t)
	c := dial(t, server)
	revision := c.put("k", nil)
	stream := c.watchAll(new(pb.WatchCreateRequest))
	must(stream.Recv())
	must(0, site.Client().DropTree(t.Context(), DefaultTree))
	if reply := must(stream.Recv()); !reply.Canceled || reply.CompactRevision != revision+2 {
		t.Errorf("the watch got %v", reply)
	}
}

func TestWatchesAreBounded(t *testing.T) {
	server := serveAlone(t)
	stream := must(pb.NewWatchClient(dial(t, server).conn).Watch(t.Context()))
	const keyBytes = model.MaxKeyBytes - 1
	most := maxWatchBytes / (2*keyBytes + 1 + watchOverheadBytes)
	for i := range most + 1 {
		must(0, stream.Send(creating(&pb.WatchCreateRequest{Key: fmt.Appendf(nil, "%0*d", keyBytes, i)})))
		if reply := must(stream.Recv()); reply.Canceled != (i == most) {
			t.Fatalf("watch %d got %v", i, reply)
		}
	}
	server.drain()
	eventually.Holds(t, "the watches to be counted out", func() bool { return server.watchBytes.Load() == 0 })
}
