package kv_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// dialScripted returns a client of a server that ignores the bodies of requests, as
// release 1 does for a hello. It gives every write the problem needs_upgrade.
func dialScripted(t *testing.T, statusJSON string) *kv.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == rpcwire.Prefix+string(rpcwire.Write) {
			w.Header().Set("Content-Type", rpcwire.ProblemType)
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, `{"code":"needs_upgrade","detail":"upgrade n1"}`)
			return
		}
		w.Header().Set("Content-Type", rpcwire.ContentType)
		_, _ = w.Write(must(rpcwire.Frame(&messages.ClientAnswer{
			Route: &messages.NodeRoute{NodeId: 1, SiteId: 1, Primary: true}, StatusJson: []byte(statusJSON),
		})))
	}))
	t.Cleanup(server.Close)
	client := must(kv.Dial(t.Context(), kv.ClientConfig{Endpoints: []string{server.Listener.Addr().String()}, Discover: true}))
	t.Cleanup(func() { client.Close() })
	return client
}

func TestWhatRelease1LeavesOutOfAStatusIsFilledIn(t *testing.T) {
	for sent, want := range map[string]kv.Status{
		`{"members":[{}]}`: {Level: 1, Members: []kv.Member{{Silence: kv.SilenceNone}}},
		`{"level":0}`:      {},
		`{"level":2,"members":[{"max_level":2,"silence":"cut_off"}]}`: {Level: 2, Members: []kv.Member{{MaxLevel: 2, Silence: kv.SilenceCutOff}}},
	} {
		wantEqual(t, must(dialScripted(t, sent).Status(t.Context())), want)
	}
}

func TestTheProblemNeedsUpgradeIsACertainRefusal(t *testing.T) {
	_, err := dialScripted(t, "").Tree("t").Put(t.Context(), "k", nil)
	if wantError(t, err, kv.ErrNeedsUpgrade); errors.Is(err, kv.ErrUnknownOutcome) || !strings.Contains(err.Error(), "upgrade n1") {
		t.Errorf("got %v", err)
	}
}

func TestDiallingLinksNothingOfTheServer(t *testing.T) {
	for dependency := range strings.FieldsSeq(string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()))) {
		for _, part := range []string{"pebble", "raft", "prometheus", "memberlist", "internal/engine", "internal/service", "internal/front"} {
			if strings.Contains(dependency, part) {
				t.Errorf("package kv depends on %s", dependency)
			}
		}
	}
}
