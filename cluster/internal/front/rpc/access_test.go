package rpc_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

func wire(message proto.Message) string {
	data, _ := proto.Marshal(message) // Every message encodes.
	return string(data)
}

func putIn(tree string) *messages.Write {
	return &messages.Write{Tree: tree, Ops: []*messages.Op{{Key: []byte("k")}}}
}

func TestEveryCallAgainstEveryKindOfToken(t *testing.T) {
	keys := []*messages.ReadKey{{Tree: "ours", Key: []byte("k")}}
	rules := map[rpcwire.Method]struct {
		tokens  string
		request proto.Message
	}{
		rpcwire.Identify: {fronttest.Anyone, nil},
		rpcwire.Hello:    {fronttest.AnyToken, &messages.HelloRequest{Discover: true}},
		rpcwire.Status:   {fronttest.Readers, nil},
		rpcwire.Trees:    {fronttest.Readers, nil},
		rpcwire.Links:    {fronttest.Readers, nil},
		rpcwire.Read:     {fronttest.OurReaders, &messages.ReadRequest{Keys: keys}},
		rpcwire.Lookup:   {fronttest.OurReaders, &messages.LookupRequest{Keys: keys}},
		rpcwire.Scan:     {fronttest.OurReaders, &messages.ScanRequest{Range: &messages.KeyRange{Tree: "ours"}}},
		rpcwire.Watch:    {fronttest.OurReaders, &messages.WatchRequest{Tree: "ours"}},
		rpcwire.Write:    {fronttest.OurWriters, &messages.Batch{Lane: 1, Sequence: 1, Writes: []*messages.Write{putIn("ours")}}},
		rpcwire.Backup:   {fronttest.BackupOrAdmins, nil},
		rpcwire.Failover: {fronttest.Admins, nil},
		rpcwire.Verify:   {fronttest.Admins, nil},
		rpcwire.Member:   {fronttest.Admins, nil},
		rpcwire.Link:     {fronttest.Admins, nil},
	}
	a := fronttest.OpenGuarded(t, cluster.Config{})
	for method := range rpc.Routes {
		if rule, known := rules[method]; known {
			a.Allows(rule.tokens, "POST "+rpcwire.Prefix+string(method), wire(rule.request))
		} else {
			t.Errorf("say who may call %s", method)
		}
	}
}

func dialAs(t *testing.T, a fronttest.API, token string) *kv.Client {
	client, err := kv.Dial(t.Context(), kv.ClientConfig{Endpoints: []string{a.Node.APIAddr()}, Token: token})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestAForbiddenCallFailsAloneAmongThoseMergedWithIt(t *testing.T) {
	for _, level := range []int{1, 2} {
		a := fronttest.OpenGuarded(t, cluster.Config{Site: cluster.SiteConfig{MaxLevel: level}})
		client := dialAs(t, a, "ours-write")
		var calls sync.WaitGroup
		for range 100 {
			for tree, want := range map[string]error{"ours": nil, "theirs": kv.ErrForbidden} {
				calls.Go(func() {
					_, putErr := client.Tree(tree).Put(t.Context(), "k", nil)
					if _, getErr := client.Tree(tree).Get(t.Context(), "k"); !errors.Is(putErr, want) || !errors.Is(getErr, want) {
						t.Errorf("at level %d, in %s: %v, and then %v", level, tree, putErr, getErr)
					}
				})
			}
		}
		calls.Wait()
		a.Do("GET /v1/trees/theirs/keys/k", "", fronttest.As("admin")).Is(404)
	}
}

// codesOf sends a batch, and returns how each of its writes ended.
func codesOf(t *testing.T, a fronttest.API, token string, batch *messages.Batch) string {
	var answer messages.ClientAnswer
	body := a.Do("POST "+rpcwire.Prefix+string(rpcwire.Write), wire(batch), fronttest.As(token)).OK().Body
	if err := answer.UnmarshalVT([]byte(body[4:])); err != nil {
		t.Fatal(err)
	}
	codes := slices.Repeat([]string{"OK"}, len(batch.Writes))
	for _, e := range answer.Reply.Result.GetExceptions() {
		codes[e.Write] = e.Code.String()
	}
	return strings.Join(codes, " ")
}

func TestABatchThatIsSentAgainUnderOtherRightsKeepsItsOutcome(t *testing.T) {
	a := fronttest.OpenGuarded(t, cluster.Config{})
	lease, err := dialAs(t, a, "theirs-write").Leases().Grant(t.Context(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	id, _ := strconv.ParseUint(lease.String(), 16, 64)
	posing := &messages.Write{Owner: "theirs", Ops: []*messages.Op{{Kind: messages.Op_REVOKE, Lease: id}}}
	batch := &messages.Batch{Lane: 1, Sequence: 1, After: uint64(time.Now().UnixNano()), Writes: []*messages.Write{putIn("theirs"), putIn("ours"), posing}}
	first, again := codesOf(t, a, "ours-write", batch), codesOf(t, a, "theirs-write", batch)
	if first != "FORBIDDEN OK FORBIDDEN" || again != "INVALID OK FORBIDDEN" {
		t.Errorf("got %s, and then %s", first, again)
	}
}
