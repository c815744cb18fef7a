package rpc_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const keys = "/v1/trees/t/keys"

func TestTheGoClientsRoutesTakeNothingOnTrust(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	encode := func(message rpcwire.Message) string {
		encoded, err := message.MarshalVT()
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	batch := func(change func(*messages.Batch, *messages.Op)) string {
		op := &messages.Op{Key: []byte("k")}
		b := &messages.Batch{Lane: 1, Sequence: 1, Writes: []*messages.Write{{Tree: "t", Ops: []*messages.Op{op}}}}
		change(b, op)
		return encode(b)
	}
	for _, body := range []string{
		"", "junk", "\x22\x02\x12\x7f",
		batch(func(b *messages.Batch, _ *messages.Op) { b.Lane = 0 }),
		batch(func(b *messages.Batch, _ *messages.Op) { b.MinCopies = 8 }),
		batch(func(b *messages.Batch, _ *messages.Op) { b.Writes[0].Tree = "a\x00" }),
		batch(func(b *messages.Batch, _ *messages.Op) { b.Writes[0].Ops = nil }),
		batch(func(_ *messages.Batch, op *messages.Op) { op.Key = nil }),
		batch(func(_ *messages.Batch, op *messages.Op) { op.Kind = 9 }),
		batch(func(b *messages.Batch, _ *messages.Op) { b.LinkStep = &messages.LinkStep{} }),
		batch(func(b *messages.Batch, _ *messages.Op) { b.Writes[0].Mode = 9 }),
		batch(func(b *messages.Batch, _ *messages.Op) { b.Writes[0].Mode = messages.Mode_MODE_COUNTER }),
		batch(func(b *messages.Batch, op *messages.Op) {
			b.Writes[0].Mode, op.IfAbsent = messages.Mode_MODE_REGISTER, true
		}),
		batch(func(_ *messages.Batch, op *messages.Op) { op.Ttl = 1 << 63 }),
		batch(func(_ *messages.Batch, op *messages.Op) { op.Kind, op.End = messages.Op_DELETE_RANGE, []byte("a") }),
		batch(func(_ *messages.Batch, op *messages.Op) { op.ProtoReflect().SetUnknown([]byte{15 << 3, 1}) }),
	} {
		a.Do("POST /v1/rpc/write", body).Problem(400, "invalid")
	}
	a.Do("POST /v1/rpc/write", batch(func(_ *messages.Batch, op *messages.Op) { op.Value = make([]byte, kv.MaxValueBytes+1) })).Problem(413, "too_large")
	a.Do("POST /v1/rpc/write", strings.Repeat("\x22\x00", 1<<20)).Problem(413, "too_large")
	a.Do("POST /v1/rpc/read", strings.Repeat("\x0a\x00", 1<<20)).Problem(413, "too_large")
	a.Do("POST /v1/rpc/read", encode(&messages.ReadRequest{Keys: []*messages.ReadKey{{Tree: "t"}}})).Problem(400, "invalid")
	a.Do("POST /v1/rpc/scan", "").Problem(400, "invalid")
	a.Do("POST /v1/rpc/member", encode(&messages.MemberChange{Name: "n0"})).Problem(400, "invalid")
	a.Do("POST /v1/rpc/link", "").Problem(400, "invalid")
	a.Do("POST /v1/rpc/watch", "").Problem(400, "invalid")
	a.Do("GET /v1/trees", "").OK().Has(`{"trees":[]}`)
}

func TestAPlaceBeyondTheRangeHarmsNothing(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/b", "v").OK()
	for lane, resume := range []string{"\x00", "a", "z", "\xff\xff"} {
		op := &messages.Op{Kind: messages.Op_DELETE_RANGE, Key: []byte("c"), End: []byte("d"), Resume: []byte(resume)}
		body, err := (&messages.Batch{Lane: uint64(lane + 1), Sequence: 1, Writes: []*messages.Write{{Tree: "t", Ops: []*messages.Op{op}}}}).MarshalVT()
		if err != nil {
			t.Fatal(err)
		}
		a.Do("POST /v1/rpc/write", string(body)).OK()
		a.Do("GET "+keys+"/b", "").OK()
	}
}

func TestANodeIdentifiesItselfWithNoTokenAndTellsNoMore(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{Tokens: map[string]cluster.Access{"a-token-for-writing": cluster.AccessWrite}}})
	const bearer = "Authorization: Bearer a-token-for-writing"
	a.Do("PUT "+keys+"/k", "v", bearer).OK()
	answerOf := func(reply fronttest.Reply) *messages.ClientAnswer {
		answer := new(messages.ClientAnswer)
		if err := rpcwire.ReadFrame(strings.NewReader(reply.OK().Body), answer); err != nil {
			t.Fatal(err)
		}
		return answer
	}
	route := answerOf(a.Do("POST /v1/rpc/hello", "", bearer)).Route
	want := &messages.ClientAnswer{Route: &messages.NodeRoute{SiteId: route.SiteId, NodeId: route.NodeId}}
	if got := answerOf(a.Do("POST /v1/rpc/identify", "")); !proto.Equal(got, want) || route.SiteId == 0 || route.NodeId == 0 {
		t.Errorf("got %v, want %v", got, want)
	}
	a.Do("POST /v1/rpc/hello", "junk", bearer).Problem(400, "invalid")
}
