package httpapi_test

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

func TestLinksAndDraining(t *testing.T) {
	silent := listen(t)
	defer silent.Close()
	a := open(t, cluster.Config{Network: cluster.NetworkConfig{Listen: "127.0.0.1:0"}})
	a.do("GET /v1/links", "").equals(`{"links":[],"status":[],"drained":false}`)
	a.do("PUT "+keys+"/k", "v").ok()
	a.do("POST /v1/links", `{"action":"add","site":"west","addresses":["`+silent.Addr().String()+`"],"trees":["*"]}`).ok()
	a.do("GET /v1/links", "").ok().has(`"trees":["*"]`).has(`"site":"west","tree":"t","state":"connecting"`).has(`"lag_writes":null`)
	a.do("POST /v1/links?timeout=500ms", `{"action":"wait","site":"west"}`).problem(503, "unavailable").has("connecting")
	a.do("POST /v1/links", `{"action":"resolve","site":"north","how":"merge"}`).problem(404, "no_such_link")
	for _, body := range []string{
		"", `{"action":"cut","site":"west"}`, `{"action":"remove"}`, `{"action":"add","site":"north"}`,
		`{"action":"remove","site":"west","trees":["t"]}`, `{"action":"resolve","site":"west"}`,
	} {
		a.do("POST /v1/links", body).problem(400, "invalid")
	}
	a.do("POST /v1/links", `{"action":"remove","site":"west"}`).ok()

	a.do("POST /v1/drain?timeout=0s", "").problem(400, "invalid")
	a.do("POST /v1/drain", "").equals(`{"drained":true,"unshipped":["t"]}`)
	a.do("PUT "+keys+"/k", "v").problem(503, "drained")
	a.do("DELETE /v1/drain", "").equals(`{"drained":false}`)
	a.do("PUT "+keys+"/k", "v").ok()
}
