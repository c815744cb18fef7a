package rest_test

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestABodyThatWouldBeMisreadStoresNothing(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/k", "part", "Content-Range: bytes 0-3/9").Problem(400, "invalid").Has("Content-Range")
	a.Do("PUT "+keys+"/k", "packed", "Content-Encoding: gzip").Problem(415, "unsupported_encoding").Has("gzip")
	for body, cause := range map[string]string{
		`{"ops":[{"op":"put","key":"k","value":"v","if_version":null}]}`:                                     "is null",
		`{"ops":[{"op":"put","key":"j","value":"v"} , {"op":"put","key":"k","value":"v","IF_ABSENT":null}]}`: "is null",
		`{"ops":[{"op":"put","key":"k","value":"v","if_present":true,"If_Present":false}]}`:                  "more than once",
		`{"ops":[{"op":"check","key":"k","if_present":true}],"ops":[{"op":"put","key":"k","value":"v"}]}`:    "more than once",
	} {
		a.Do("POST /v1/trees/t/batch", body).Problem(400, "invalid").Has(cause)
	}
	a.Do("POST /v1/trees/c/counters/k", `{"add":1,"add":2}`).Problem(400, "invalid").Has("more than once")
	a.Do("GET /v1/trees", "").Equals(`{"trees":[]}`)

	a.Do("PUT "+keys+"/k", "v", "Content-Encoding: identity").OK()
	a.Do("POST /v1/trees/t/batch", `{"ops":[{"op":"put","key":"k","value":"v","value_base64":null,"ttl":null}]}`).OK()
}

func TestAnIdempotencyKeyIsTheSameInQuotesFromLevel2(t *testing.T) {
	for level, want := range map[int]string{1: `{"value":2}`, 2: `{"value":1}`} {
		a := fronttest.Open(t, cluster.Config{Site: cluster.SiteConfig{MaxLevel: level}})
		a.Do("POST /v1/trees/t/counters/k", `{"add":1}`, "Idempotency-Key: abc").OK()
		a.Do("POST /v1/trees/t/counters/k", `{"add":1}`, `Idempotency-Key: "abc"`).Equals(want)
	}
}

func TestNoCacheMayServeAnAnswerUnchecked(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/k", "v").OK()
	for path, want := range map[string]string{
		keys + "/k": "no-cache", keys + "/absent": "no-store", keys: "no-store", "/v1/trees/c/counters/k": "no-store",
		"/v1/trees": "no-store", "/v1/status": "no-store", "/readyz": "no-store", "/metrics": "no-store",
	} {
		if got := a.Do("GET "+path, "").Header.Get("Cache-Control"); got != want {
			t.Errorf("%s: Cache-Control is %q, want %q", path, got, want)
		}
	}
}
