package etcdapi

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
)

func TestCallsAreCountedByMethodAndCode(t *testing.T) {
	node := clustertest.NewNode(t).Embedded()
	c := dial(t, serve(t, node))
	must(c.Put(t.Context(), &pb.PutRequest{Key: []byte("k")}))
	_, err := c.Range(t.Context(), &pb.RangeRequest{Key: []byte("k"), Revision: 99})
	wantError(t, err, "future revision")

	// A call is counted after its reply has gone.
	eventually.Holds(t, "both calls are in the metrics", func() bool {
		scrape := httptest.NewRecorder()
		node.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return !slices.ContainsFunc([]string{
			`etcd_calls_total{code="OK",method="Put"} 1`, `etcd_calls_total{code="OutOfRange",method="Range"} 1`, `etcd_call_duration_seconds_count{method="Put"} 1`,
		}, func(series string) bool { return !strings.Contains(scrape.Body.String(), series) })
	})
}
