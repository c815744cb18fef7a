package etcdapi

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/metadata"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestOnlyThisPackageBringsInGRPC(t *testing.T) {
	imported := string(must(exec.Command("go", "list", "-deps", "..", "../kv", "../clustertest").Output()))
	if strings.Contains(imported, "google.golang.org/grpc") || strings.Contains(imported, "go.etcd.io/etcd") || !strings.Contains(imported, "pebble") {
		t.Errorf("the other packages import:\n%s", imported)
	}
}

func TestWhatCannotBeServedIsRefused(t *testing.T) {
	site := clustertest.NewSite(t, clustertest.WithWitness())
	data, witness := site.Nodes()[0].Embedded(), site.Nodes()[2].Embedded()
	refused := func(node *cluster.Node, config Config, text string) {
		t.Helper()
		_, err := Serve(t.Context(), node, config)
		wantError(t, err, text)
	}
	refused(witness, Config{Listen: "127.0.0.1:0"}, "a witness holds no data")
	refused(data, Config{}, "needs an address")
	refused(data, Config{Listen: "127.0.0.1:0", Tree: "a/b"}, "tree")
	refused(data, Config{Listen: "127.0.0.1:0", Advertise: "http://host"}, "must be HOST:PORT")
	first := serve(t, data)
	refused(data, Config{Listen: "127.0.0.1:0"}, "serves it already")
	first.Close()

	second := dial(t, serve(t, data))
	must(data.Tree(DefaultTree).Put(t.Context(), "k", nil))
	_, err := second.Range(t.Context(), everyKey())
	wantError(t, err, `FailedPrecondition desc = tree "etcd": wrong mode`)

	open := must(cluster.Open(t.Context(), cluster.Config{Dir: t.TempDir()}))
	defer open.Close()
	refused(open, Config{Listen: "0.0.0.0:0"}, "not on loopback")
}

func TestASiteAtLevel1SaysWhatToUpgrade(t *testing.T) {
	node := clustertest.NewNode(t, clustertest.Configure(func(c *cluster.Config) { c.Site.MaxLevel = 1 }))
	server := serve(t, node.Embedded())
	_, err := dial(t, server).Put(t.Context(), &pb.PutRequest{Key: []byte("k")})
	wantError(t, err, "needs an upgrade")
	api := fronttest.API{T: t, Base: "http://" + server.Addr()}
	api.Do("GET /health", "").Is(503)
}

func TestAMirrorHoldsWritesThroughAFailoverAndMakesEachOnce(t *testing.T) {
	site, _, server := serveMirror(t)
	c := dial(t, server)
	watch := c.watchAll(&pb.WatchCreateRequest{StartRevision: 2, PrevKv: true})
	const writers, each = 8, 60
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for i := range int64(each) {
				reply, err := c.Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, writer), PrevKv: true})
				if err != nil || reply.PrevKv.GetVersion() != i {
					t.Errorf("put %d got %v, %v", i, reply, err)
					return
				}
			}
		})
	}
	for next, killed := int64(2), false; next < 2+writers*each && !t.Failed(); {
		for _, event := range must(watch.Recv()).Events {
			if event.Kv.ModRevision != next || event.PrevKv.GetVersion() != event.Kv.Version-1 {
				t.Errorf("revision %d came as %v", next, event)
			}
			next++
		}
		if next > 50 && !killed {
			killed = true
			site.Primary().Kill()
		}
	}
	writing.Wait()
}

func TestANodeThatIsCutOffEndsTheStreamsThatRequireALeader(t *testing.T) {
	_, mirror, server := serveMirror(t)
	c, requiring := dial(t, server), metadata.AppendToOutgoingContext(t.Context(), rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	c.put("k", nil)
	patient, strict, renewals := c.watchAll(new(pb.WatchCreateRequest)), must(pb.NewWatchClient(c.conn).Watch(requiring)), must(c.LeaseKeepAlive(requiring))
	must(patient.Recv())
	mirror.CutOff()
	_, err := strict.Recv()
	wantError(t, err, "etcdserver: no leader")
	_, err = renewals.Recv()
	wantError(t, err, "etcdserver: no leader")
	_, err = c.Range(requiring, everyKey())
	wantError(t, err, "etcdserver: no leader")
	if own := must(c.Range(t.Context(), &pb.RangeRequest{Key: []byte("k"), Serializable: true})); own.Count != 1 {
		t.Errorf("its own copy gives %v", own)
	}

	mirror.Heal()
	eventually.Holds(t, "a write", func() bool {
		_, err := c.Put(requiring, &pb.PutRequest{Key: []byte("k")})
		return err == nil
	})
	if reply := must(patient.Recv()); len(reply.Events) == 0 {
		t.Errorf("the other stream got %v", reply)
	}
}

func TestMembersSayWhereTheyServe(t *testing.T) {
	site, mirror, server := serveMirror(t)
	other, c := serve(t, site.Primary().Embedded()), dial(t, server)
	var members []*pb.Member
	eventually.Holds(t, "both addresses", func() bool {
		members = must(pb.NewClusterClient(c.conn).MemberList(t.Context(), new(pb.MemberListRequest))).Members
		listed := fmt.Sprint(members)
		return strings.Contains(listed, "http://"+other.Addr()) && strings.Contains(listed, "http://"+server.Addr())
	})
	maintenance := pb.NewMaintenanceClient(c.conn)
	for _, member := range members {
		if len(member.ClientURLs) == 0 {
			_, err := maintenance.MoveLeader(t.Context(), &pb.MoveLeaderRequest{TargetID: member.ID})
			wantError(t, err, "bad leader transferee")
		} else if member.Name == mirror.Name() {
			must(maintenance.MoveLeader(t.Context(), &pb.MoveLeaderRequest{TargetID: member.ID}))
		}
	}
	if status := must(maintenance.Status(t.Context(), new(pb.StatusRequest))); len(members) != 3 || status.Leader != status.Header.MemberId || len(status.Errors) > 0 {
		t.Errorf("of %d members, the new primary has %v", len(members), status)
	}
}

func TestAShutdownEndsStreams(t *testing.T) {
	node := must(cluster.Open(t.Context(), cluster.Config{Dir: t.TempDir()}))
	c := dial(t, serve(t, node))
	watch := c.watchAll(new(pb.WatchCreateRequest))
	must(watch.Recv())
	// With no deadline, this would wait for good if the stream did not end.
	must(0, node.Shutdown(t.Context()))
	_, err := watch.Recv()
	wantError(t, err, "Unavailable desc = etcdserver: server stopped")
}

func TestALeaseEndsItsKeysInOneRevision(t *testing.T) {
	c := dial(t, serveAlone(t))
	watch := c.watchAll(&pb.WatchCreateRequest{StartRevision: 2, Filters: []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NOPUT}})
	must(watch.Recv())
	lease := must(c.LeaseGrant(t.Context(), &pb.LeaseGrantRequest{TTL: 2}))
	txn := new(pb.TxnRequest)
	for i := range 3 {
		txn.Success = append(txn.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: fmt.Append(nil, i), Lease: lease.ID}}})
	}
	must(c.Txn(t.Context(), txn))
	if events := must(watch.Recv()).Events; len(events) != 3 || events[0].Kv.ModRevision != 3 || events[2].Kv.ModRevision != 3 {
		t.Errorf("the lease ended with %v", events)
	}
}

func TestNodesThatServeDifferentTreesWarn(t *testing.T) {
	site, mirror, _ := serveMirror(t)
	other := must(Serve(t.Context(), site.Primary().Embedded(), Config{Listen: "127.0.0.1:0", Tree: "other"}))
	defer other.Close()
	warns := func() bool {
		return strings.Contains(fmt.Sprint(must(mirror.Embedded().Status(t.Context())).Warnings), "--etcd-tree")
	}
	eventually.Holds(t, "the warning", warns)
	other.Close()
	serve(t, site.Primary().Embedded())
	eventually.Holds(t, "the warning to go", func() bool { return !warns() })
}

// Its copy may be older than the one that it showed before it stopped.
func TestANodeThatHasJustStartedShowsNoRevisionUntilItHasCaughtUp(t *testing.T) {
	site, mirror, server := serveMirror(t)
	written := dial(t, server).put("k", nil)
	for _, node := range site.Nodes() {
		node.Kill()
	}
	mirror.Restart()
	c := dial(t, serve(t, mirror.Embedded()))
	wantTimeout(t, func(brief context.Context) error {
		_, err := pb.NewMaintenanceClient(c.conn).Status(brief, new(pb.StatusRequest))
		return err
	})

	for _, node := range site.Nodes() {
		if node != mirror {
			node.Restart()
		}
	}
	patient, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if shown := must(c.Range(patient, &pb.RangeRequest{Key: []byte("k"), Serializable: true})).Header.Revision; shown != written {
		t.Errorf("it shows revision %d after %d", shown, written)
	}
}
