package client

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestTheListOfEndpoints(t *testing.T) {
	p := &pool{dialer: &dialer{hello: &messages.HelloRequest{Discover: true}}, endpoints: []*endpoint{{target: target{address: "given:1"}}}}
	now := time.Now()
	hear := func(after time.Duration, inTouch bool, listed ...*messages.Endpoint) {
		now = now.Add(after)
		p.discover(&messages.ClientAnswer{Route: &messages.NodeRoute{SiteId: 1, KnowsPrimary: inTouch}, Endpoints: listed}, now)
	}
	at := func(id uint64, address string) *messages.Endpoint {
		return &messages.Endpoint{NodeId: id, Address: address}
	}
	want := func(why, wanted string) {
		t.Helper()
		var got []string
		for _, e := range p.endpoints {
			got = append(got, fmt.Sprint(e.nodeID, "@", e.address))
		}
		if strings.Join(got, " ") != wanted {
			t.Fatalf("%s: got %v, want %s", why, got, wanted)
		}
	}

	hear(0, true, at(1, "given:1"), at(2, "b:1"), at(3, "c:1"), at(0, "d:1"), at(5, "e"), at(6, ":1"), at(7, strings.Repeat("g", model.MaxAddressBytes)+":1"))
	want("bad entries are left out", "0@given:1 2@b:1 3@c:1")
	hear(0, true, at(2, "b:2"), at(4, "c:1"))
	want("a node moves, and two claim one address", "0@given:1 3@c:1 2@b:2 4@c:1")
	hear(unlistedLinger, true, at(2, "b:2"))
	want("an unlisted node lingers", "0@given:1 3@c:1 2@b:2 4@c:1")
	hear(time.Hour, false)
	want("a node that is cut off drops nothing", "0@given:1 3@c:1 2@b:2 4@c:1")
	hear(0, true, at(2, "b:2"))
	want("an unlisted node goes, and a given one stays", "0@given:1 2@b:2")

	var flood []*messages.Endpoint
	for i := range uint64(10 * maxDiscovered) {
		flood = append(flood, at(100+i, fmt.Sprint("flood:", 1+i)))
	}
	for chunk := range slices.Chunk(flood, 2*maxDiscovered) {
		hear(time.Second, true, chunk...)
		if len(p.endpoints) != 1+maxDiscovered || p.endpoints[0].discovered() || p.endpoints[1].nodeID != chunk[0].NodeId {
			t.Fatalf("%d endpoints, which begin with %v and %v", len(p.endpoints), p.endpoints[0].target, p.endpoints[1].target)
		}
	}
}
