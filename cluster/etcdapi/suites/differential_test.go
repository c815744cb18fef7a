package suites

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

var requests = flag.Int("requests", 3000, "how many random requests are compared with etcd's answers")

// server is one end of the comparison.
type server struct {
	address string
	conn    *grpc.ClientConn
}

// comparison sends each request to a real etcd, and then to the site.
type comparison struct {
	*testing.T
	dice
	etcd, ours server
	streams    []*streamPair
	// outcomes counts the answers by their method and error.
	outcomes map[string]int
	// tangled are the revisions that may have changed a key twice. Compacted to one, etcd loses some of its events.
	tangled map[int64]bool
}

// difference is empty if two lists of replies or events are the same, but for whose site and term it is.
func difference[M proto.Message](want, got []M) string {
	for _, message := range slices.Concat(want, got) {
		if reply, ok := any(message).(headed); ok && reply.GetHeader() != nil {
			header := reply.GetHeader()
			header.ClusterId, header.MemberId, header.RaftTerm = 0, 0, 0
		}
	}
	if slices.EqualFunc(want, got, func(a, b M) bool { return proto.Equal(a, b) }) {
		return ""
	}
	return gocmp.Diff(want, got, protocmp.Transform())
}

type headed interface{ GetHeader() *pb.ResponseHeader }

func TestRandomRequestsGetEtcdsAnswers(t *testing.T) {
	for _, role := range []string{"primary", "mirror"} {
		t.Run(role, func(t *testing.T) {
			primary, mirror := site.Start(t, site.Config{Binary: heliograph}).Settle()
			ours, theirs := map[string]string{"primary": primary.Etcd, "mirror": mirror.Etcd}[role], startEtcd(t)
			c := &comparison{
				T: t, dice: dice{Rand: newRandom(t), revision: 1}, outcomes: map[string]int{}, tangled: map[int64]bool{},
				etcd: server{theirs, dial(t, theirs)}, ours: server{ours, dial(t, ours)},
			}
			for range *requests / 2 {
				c.step()
			}
			c.compareStreams()
			for _, needed := range []string{"Range OK", "Put OK", "Txn OK", "Txn InvalidArgument", "Range OutOfRange", "Compact OK", "LeaseRevoke OK", "Watch event"} {
				if c.outcomes[needed] == 0 {
					t.Errorf("no request came to %q", needed)
				}
			}
			t.Log(c.outcomes)
		})
	}
}

func (c *comparison) step() {
	switch roll := c.IntN(200); {
	case roll < 40:
		c.both(pb.KV_Range_FullMethodName, "kv/range", c.rangeRequest(), new(pb.RangeResponse))
	case roll < 48:
		c.streamRange()
	case roll < 88:
		c.both(pb.KV_Put_FullMethodName, "kv/put", c.putRequest(), new(pb.PutResponse))
	case roll < 100:
		c.both(pb.KV_DeleteRange_FullMethodName, "kv/deleterange", c.deleteRequest(), new(pb.DeleteRangeResponse))
	case roll < 165:
		r, before := c.txnRequest(), c.revision
		if c.both(pb.KV_Txn_FullMethodName, "kv/txn", r, new(pb.TxnResponse)) && c.revision > before {
			c.tangled[c.revision] = mayChangeAKeyTwice(r)
		}
	case roll < 168:
		c.compareStreams() // Otherwise a compaction would race with the watches.
		r := &pb.CompactionRequest{Revision: c.someRevision()}
		for c.tangled[r.Revision] {
			r.Revision--
		}
		if c.both(pb.KV_Compact_FullMethodName, "kv/compaction", r, new(pb.CompactionResponse)) {
			c.compacted = r.Revision
		}
	case roll < 177:
		r := &pb.LeaseGrantRequest{ID: c.lease(), TTL: pick[int64](&c.dice, 5000, 5000, 70000, 1<<40)}
		c.both(pb.Lease_LeaseGrant_FullMethodName, "lease/grant", r, new(pb.LeaseGrantResponse))
	case roll < 181:
		c.both(pb.Lease_LeaseRevoke_FullMethodName, "lease/revoke", &pb.LeaseRevokeRequest{ID: pick(&c.dice, 0, c.lease(), c.lease())}, new(pb.LeaseRevokeResponse))
	case roll < 187:
		r := &pb.LeaseTimeToLiveRequest{ID: pick(&c.dice, 0, c.lease(), c.lease()), Keys: c.oneIn(2)}
		c.both(pb.Lease_LeaseTimeToLive_FullMethodName, "kv/lease/timetolive", r, new(pb.LeaseTimeToLiveResponse))
	case roll < 189:
		c.both(pb.Lease_LeaseLeases_FullMethodName, "lease/leases", new(pb.LeaseLeasesRequest), new(pb.LeaseLeasesResponse))
	case roll < 193:
		r := &pb.LeaseKeepAliveRequest{ID: pick(&c.dice, 0, c.lease(), c.lease())}
		c.compareWith("LeaseKeepAlive", r, func(s server) (proto.Message, error) {
			stream, err := pb.NewLeaseClient(s.conn).LeaseKeepAlive(c.Context())
			if err = cmp.Or(err, stream.Send(r), stream.CloseSend()); err != nil {
				return nil, err
			}
			return stream.Recv()
		})
	default:
		c.changeWatches()
	}
}

// mayChangeAKeyTwice finds the two ways past etcd's check for that.
func mayChangeAKeyTwice(txn *pb.TxnRequest) bool {
	return slices.ContainsFunc(slices.Concat(txn.Success, txn.Failure), func(op *pb.RequestOp) bool {
		return op.GetRequestTxn() != nil || string(op.GetRequestDeleteRange().GetRangeEnd()) == "\x00"
	})
}

// both compares a call, in gRPC or now and then in JSON, and reports whether it succeeded.
func (c *comparison) both(method, route string, request, reply proto.Message) bool {
	inJSON := c.oneIn(8) && proto.Size(request) < 1<<20
	return c.compareWith(path.Base(method), request, func(s server) (proto.Message, error) {
		reply := proto.Clone(reply)
		if inJSON {
			return reply, c.post(s, route, request, reply)
		}
		return reply, s.conn.Invoke(c.Context(), method, request, reply)
	})
}

func (c *comparison) post(s server, route string, request, reply proto.Message) error {
	body, err := protojson.MarshalOptions{UseProtoNames: c.oneIn(2)}.Marshal(request)
	check(c.T, err)
	response, err := http.Post("http://"+s.address+"/v3/"+route, "application/json", bytes.NewReader(body))
	check(c.T, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if check(c.T, err); response.StatusCode == http.StatusOK {
		return protojson.Unmarshal(body, reply)
	}
	var failure struct {
		Code    codes.Code
		Message string
	}
	check(c.T, json.Unmarshal(body, &failure))
	return status.Errorf(failure.Code, "%s, with the status %d", failure.Message, response.StatusCode)
}

func (c *comparison) compareWith(name string, request proto.Message, call func(server) (proto.Message, error)) bool {
	want, wantErr := call(c.etcd)
	got, gotErr := call(c.ours)
	c.outcomes[fmt.Sprint(name, " ", status.Code(wantErr))]++
	if fmt.Sprint(wantErr) != fmt.Sprint(gotErr) {
		c.Fatalf("%s %.3000v\netcd: %v\nours: %v", name, request, wantErr, gotErr)
	}
	if wantErr != nil {
		return false
	}
	if diff := difference([]proto.Message{tidied(want)}, []proto.Message{tidied(got)}); diff != "" {
		c.Fatalf("%s %.3000v\n-etcd +ours:\n%.6000s", name, request, diff)
	}
	c.revision = max(c.revision, want.(headed).GetHeader().GetRevision())
	return true
}

// tidied takes out what etcd leaves to chance.
func tidied(reply proto.Message) proto.Message {
	switch r := reply.(type) {
	case *pb.LeaseTimeToLiveResponse:
		if slices.SortFunc(r.Keys, bytes.Compare); r.TTL > 0 && r.TTL < r.GrantedTTL {
			r.TTL = r.GrantedTTL
		}
	case *pb.LeaseLeasesResponse:
		slices.SortFunc(r.Leases, func(a, b *pb.LeaseStatus) int { return cmp.Compare(a.ID, b.ID) })
	}
	return reply
}

func (c *comparison) streamRange() {
	r := c.rangeRequest()
	// With a target and no order, etcd sorts each chunk apart, and then skips or repeats keys.
	if r.SortOrder == pb.RangeRequest_NONE {
		r.SortTarget = pb.RangeRequest_KEY
	}
	c.compareWith("RangeStream", r, func(s server) (proto.Message, error) {
		stream, err := pb.NewKVClient(s.conn).RangeStream(c.Context(), r)
		whole := new(pb.RangeResponse)
		for err == nil {
			var part *pb.RangeStreamResponse
			if part, err = stream.Recv(); errors.Is(err, io.EOF) {
				return whole, nil
			}
			proto.Merge(whole, part.GetRangeResponse())
		}
		return nil, err
	})
}
