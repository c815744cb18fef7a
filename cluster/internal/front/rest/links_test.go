package rest_test

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestLinksAndDraining(t *testing.T) {
	silent := fronttest.Listen(t)
	defer silent.Close()
	a := fronttest.Open(t, cluster.Config{Network: cluster.NetworkConfig{Listen: "127.0.0.1:0"}})
	a.Do("GET /v1/links", "").Equals(`{"links":[],"status":[],"drained":false}`)
	a.Do("PUT "+keys+"/k", "v").OK()
	a.Do("POST /v1/links", `{"action":"add","site":"west","addresses":["`+silent.Addr().String()+`"],"trees":["*"]}`).OK()
	a.Do("GET /v1/links", "").OK().Has(`"trees":["*"]`).Has(`"site":"west","tree":"t","state":"connecting"`).Has(`"lag_writes":1`)
	a.Do("POST /v1/links?timeout=500ms", `{"action":"wait","site":"west"}`).Problem(503, "unavailable").Has("connecting")
	a.Do("POST /v1/links", `{"action":"resolve","site":"north","how":"merge"}`).Problem(404, "no_such_link")
	for _, body := range []string{
		"", `{"action":"cut","site":"west"}`, `{"action":"remove"}`, `{"action":"add","site":"north"}`,
		`{"action":"remove","site":"west","trees":["t"]}`, `{"action":"resolve","site":"west"}`,
	} {
		a.Do("POST /v1/links", body).Problem(400, "invalid")
	}
	a.Do("POST /v1/links", `{"action":"remove","site":"west"}`).OK()

	a.Do("POST /v1/drain?timeout=0s", "").Problem(400, "invalid")
	a.Do("POST /v1/drain", "").Equals(`{"drained":true,"unshipped":["t"]}`)
	a.Do("PUT "+keys+"/k", "v").Problem(503, "drained")
	a.Do("DELETE /v1/drain", "").Equals(`{"drained":false}`)
	a.Do("PUT "+keys+"/k", "v").OK()
}
