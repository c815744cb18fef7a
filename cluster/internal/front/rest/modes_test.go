package rest_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestCounters(t *testing.T) {
	const counters = "/v1/trees/t/counters"
	a := fronttest.Open(t, cluster.Config{})
	a.Do("GET "+counters+"/a", "").Equals(`{"value":0}`)
	for range 2 {
		r := a.Do("POST "+counters+"/a", `{"add":5}`, "Idempotency-Key: once")
		if r.Equals(`{"value":5}`); r.Header.Get("Heliograph-Copies") != "1" {
			t.Errorf("the headers are %v", r.Header)
		}
	}
	a.Do("POST "+counters+"/a", `{"add":6}`, "Idempotency-Key: once").Problem(422, "idempotency_mismatch")
	a.Do("POST "+counters+"/a", `{"add":9223372036854775807}`).Problem(409, "overflow")
	for _, body := range []string{"", `{"add":1.5}`, `{"add":"1"}`, `{"add":1e30}`, `{"plus":1}`} {
		a.Do("POST "+counters+"/a", body).Problem(400, "invalid")
	}
	a.Do("POST "+counters+"/a", `{"add":1}`, "If-Match: *").Problem(400, "invalid")
	a.Do("POST /v1/trees/t/batch", `{"mode":"counter","ops":[{"op":"add","key":"a","amount":-1},{"op":"add","key":"b","amount":1}]}`).OK().Has(`"values":[4,1]`)
	a.Do("POST /v1/trees/t/batch", `{"mode":"counter","ops":[{"op":"add","key":"a"}]}`).Problem(400, "invalid")
	a.Do("GET "+counters+"?limit=1", "").Equals(`{"entries":[{"key":"a","value":4}],"next":"a"}`)
	a.Do("DELETE "+counters+"/a", "").OK()
	a.Do("GET "+counters, "").Equals(`{"entries":[{"key":"b","value":1}],"next":null}`)
	for _, line := range []string{"GET /keys/b", "PUT /keys/b", "GET /keys", "DELETE /keys?prefix=b", "GET /sets/b", "GET /sets", "PUT /registers/b"} {
		a.Do(strings.Replace(line, "/", "/v1/trees/t/", 1), "").Problem(409, "wrong_mode").Has("counter")
	}
}

func TestSets(t *testing.T) {
	const sets = "/v1/trees/t/sets"
	a := fronttest.Open(t, cluster.Config{})
	a.Do("GET "+sets+"/a", "").Equals(`{"members":[]}`)
	a.Do("GET "+sets, "").Equals(`{"entries":[],"next":null}`)
	a.Do("POST "+sets+"/a", `{"add":["y","x",{"value_base64":"/w=="}],"remove":null}`).OK()
	a.Do("POST "+sets+"/a", `{"add":["x"],"remove":["x","y"]}`).OK()
	a.Do("GET "+sets+"/a", "").Equals(`{"members":["x",{"value_base64":"/w=="}]}`)
	a.Do("GET "+sets+"/a?member=%FF", "").Equals(`{"contains":true}`)
	a.Do("GET "+sets+"/a?member=y", "").Equals(`{"contains":false}`)
	for _, body := range []string{"", `{"add":[]}`, `{"add":"x"}`, `{"add":[1]}`, `{"add":[null]}`, `{"add":[""]}`} {
		a.Do("POST "+sets+"/a", body).Problem(400, "invalid")
	}
	a.Do("POST /v1/trees/t/batch", `{"mode":"set","ops":[{"op":"add","key_base64":"/w==","member":"m"},{"op":"add","key":"b","member":"n"}]}`).OK()
	a.Do("GET "+sets+"?limit=2", "").Equals(`{"entries":[{"key":"a","members":["x",{"value_base64":"/w=="}]},{"key":"b","members":["n"]}],"next":"b"}`)
	a.Do("GET "+sets+"?start_after=b", "").Equals(`{"entries":[{"key_base64":"/w==","members":["m"]}],"next":null}`)
	a.Do("DELETE "+sets+"/a", "").OK()
	a.Do("GET "+sets+"/a", "").Equals(`{"members":[]}`)

	var sent, got struct{ Members []string }
	for i := range 3000 {
		sent.Members = append(sent.Members, fmt.Sprintf("%0100d", i))
	}
	list, _ := json.Marshal(sent.Members)
	a.Do("POST "+sets+"/large", `{"add":`+string(list)+`}`).OK()
	if a.Do("GET "+sets+"/large", "").OK().Decode(&got); !slices.Equal(got.Members, sent.Members) {
		t.Errorf("got %d members of %d", len(got.Members), len(sent.Members))
	}
}

func TestRegisters(t *testing.T) {
	const registers = "/v1/trees/t/registers"
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+registers+"/a", "one").OK()
	a.Do("GET "+registers+"/a", "").Equals(`{"values":["one"]}`)
	a.Do("POST /v1/trees/t/batch", `{"mode":"register","ops":[{"op":"put","key":"b","value":""},{"op":"delete","key":"a"}]}`).OK()
	a.Do("GET "+registers, "").Equals(`{"entries":[{"key":"b","values":[""]}],"next":null}`)
	a.Do("DELETE "+registers+"/b", "").OK()
	a.Do("GET "+registers+"/b", "").Equals(`{"values":[]}`)
	a.Do("PUT "+registers+"/a?ttl=1s", "").Problem(400, "invalid")
}

func TestTTLs(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/a?ttl=1h", "v").OK()
	expires := a.Do("GET "+keys+"/a", "").OK().Header.Get("Heliograph-Expires")
	a.Do("GET "+keys, "").OK().Has(`"expires":"` + expires + `"`)
	a.Do("POST /v1/trees/t/batch", `{"ops":[{"op":"put","key":"b","value":"","ttl":"1h"}]}`).OK()
	a.Do("GET "+keys+"?prefix=b", "").OK().Has(`"expires":`)
	a.Do("POST /v1/trees/t/batch", `{"ops":[{"op":"delete","key":"b","ttl":"1h"}]}`).Problem(400, "invalid")
	for _, ttl := range []string{"", "30", "0s", "-1s", "1us", "2000000h"} {
		a.Do("PUT "+keys+"/a?ttl="+ttl, "v").Problem(400, "invalid")
	}
}

func TestDeletingRangesAndTrees(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	for _, key := range []string{"a1", "a2", "b", "c"} {
		a.Do("PUT "+keys+"/"+key, "v").OK()
	}
	for _, query := range []string{"", "?prefix=", "?prefix=a&end=b"} {
		a.Do("DELETE "+keys+query, "").Problem(400, "invalid")
	}
	a.Do("DELETE /v1/trees/t/", "").Problem(404, "no_such_route")
	a.Do("DELETE "+keys+"?prefix=a", "").Equals(`{"deleted":2}`)
	a.Do("DELETE "+keys+"?start=c", "").Equals(`{"deleted":1}`)
	a.Do("GET /v1/trees", "").Equals(`{"trees":[{"name":"t","mode":"lww","keys":1,"bytes":2,"approximate":false}]}`)
	a.Do("DELETE /v1/trees/t", "").OK()
	a.Do("GET /v1/trees", "").Equals(`{"trees":[]}`)
}
