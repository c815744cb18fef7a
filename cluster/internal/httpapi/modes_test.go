package httpapi_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

func TestCounters(t *testing.T) {
	const counters = "/v1/trees/t/counters"
	a := open(t, cluster.Config{})
	a.do("GET "+counters+"/a", "").equals(`{"value":0}`)
	for range 2 {
		r := a.do("POST "+counters+"/a", `{"add":5}`, "Idempotency-Key: once")
		if r.equals(`{"value":5}`); r.header.Get("Heliograph-Copies") != "1" {
			t.Errorf("the headers are %v", r.header)
		}
	}
	a.do("POST "+counters+"/a", `{"add":6}`, "Idempotency-Key: once").problem(422, "idempotency_mismatch")
	a.do("POST "+counters+"/a", `{"add":9223372036854775807}`).problem(409, "overflow")
	for _, body := range []string{"", `{"add":1.5}`, `{"add":"1"}`, `{"add":1e30}`, `{"plus":1}`} {
		a.do("POST "+counters+"/a", body).problem(400, "invalid")
	}
	a.do("POST "+counters+"/a", `{"add":1}`, "If-Match: *").problem(400, "invalid")
	a.do("POST /v1/trees/t/batch", `{"mode":"counter","ops":[{"op":"add","key":"a","amount":-1},{"op":"add","key":"b","amount":1}]}`).ok().has(`"values":[4,1]`)
	a.do("POST /v1/trees/t/batch", `{"mode":"counter","ops":[{"op":"add","key":"a"}]}`).problem(400, "invalid")
	a.do("GET "+counters+"?limit=1", "").equals(`{"entries":[{"key":"a","value":4}],"next":"a"}`)
	a.do("DELETE "+counters+"/a", "").ok()
	a.do("GET "+counters, "").equals(`{"entries":[{"key":"b","value":1}],"next":null}`)
	for _, line := range []string{"GET /keys/b", "PUT /keys/b", "GET /keys", "DELETE /keys?prefix=b", "GET /sets/b", "GET /sets", "PUT /registers/b"} {
		a.do(strings.Replace(line, "/", "/v1/trees/t/", 1), "").problem(409, "wrong_mode").has("counter")
	}
}

func TestSets(t *testing.T) {
	const sets = "/v1/trees/t/sets"
	a := open(t, cluster.Config{})
	a.do("GET "+sets+"/a", "").equals(`{"members":[]}`)
	a.do("GET "+sets, "").equals(`{"entries":[],"next":null}`)
	a.do("POST "+sets+"/a", `{"add":["y","x",{"value_base64":"/w=="}],"remove":null}`).ok()
	a.do("POST "+sets+"/a", `{"add":["x"],"remove":["x","y"]}`).ok()
	a.do("GET "+sets+"/a", "").equals(`{"members":["x",{"value_base64":"/w=="}]}`)
	a.do("GET "+sets+"/a?member=%FF", "").equals(`{"contains":true}`)
	a.do("GET "+sets+"/a?member=y", "").equals(`{"contains":false}`)
	for _, body := range []string{"", `{"add":[]}`, `{"add":"x"}`, `{"add":[1]}`, `{"add":[null]}`, `{"add":[""]}`} {
		a.do("POST "+sets+"/a", body).problem(400, "invalid")
	}
	a.do("POST /v1/trees/t/batch", `{"mode":"set","ops":[{"op":"add","key_base64":"/w==","member":"m"},{"op":"add","key":"b","member":"n"}]}`).ok()
	a.do("GET "+sets+"?limit=2", "").equals(`{"entries":[{"key":"a","members":["x",{"value_base64":"/w=="}]},{"key":"b","members":["n"]}],"next":"b"}`)
	a.do("GET "+sets+"?start_after=b", "").equals(`{"entries":[{"key_base64":"/w==","members":["m"]}],"next":null}`)
	a.do("DELETE "+sets+"/a", "").ok()
	a.do("GET "+sets+"/a", "").equals(`{"members":[]}`)

	var sent, got struct{ Members []string }
	for i := range 3000 {
		sent.Members = append(sent.Members, fmt.Sprintf("%0100d", i))
	}
	list, _ := json.Marshal(sent.Members)
	a.do("POST "+sets+"/large", `{"add":`+string(list)+`}`).ok()
	if a.do("GET "+sets+"/large", "").ok().decode(&got); !slices.Equal(got.Members, sent.Members) {
		t.Errorf("got %d members of %d", len(got.Members), len(sent.Members))
	}
}

func TestRegisters(t *testing.T) {
	const registers = "/v1/trees/t/registers"
	a := open(t, cluster.Config{})
	a.do("PUT "+registers+"/a", "one").ok()
	a.do("GET "+registers+"/a", "").equals(`{"values":["one"]}`)
	a.do("POST /v1/trees/t/batch", `{"mode":"register","ops":[{"op":"put","key":"b","value":""},{"op":"delete","key":"a"}]}`).ok()
	a.do("GET "+registers, "").equals(`{"entries":[{"key":"b","values":[""]}],"next":null}`)
	a.do("DELETE "+registers+"/b", "").ok()
	a.do("GET "+registers+"/b", "").equals(`{"values":[]}`)
	a.do("PUT "+registers+"/a?ttl=1s", "").problem(400, "invalid")
}

func TestTTLs(t *testing.T) {
	a := open(t, cluster.Config{})
	a.do("PUT "+keys+"/a?ttl=1h", "v").ok()
	expires := a.do("GET "+keys+"/a", "").ok().header.Get("Heliograph-Expires")
	a.do("GET "+keys, "").ok().has(`"expires":"` + expires + `"`)
	a.do("POST /v1/trees/t/batch", `{"ops":[{"op":"put","key":"b","value":"","ttl":"1h"}]}`).ok()
	a.do("GET "+keys+"?prefix=b", "").ok().has(`"expires":`)
	a.do("POST /v1/trees/t/batch", `{"ops":[{"op":"delete","key":"b","ttl":"1h"}]}`).problem(400, "invalid")
	for _, ttl := range []string{"", "30", "0s", "-1s", "1us", "2000000h"} {
		a.do("PUT "+keys+"/a?ttl="+ttl, "v").problem(400, "invalid")
	}
}

func TestDeletingRangesAndTrees(t *testing.T) {
	a := open(t, cluster.Config{})
	for _, key := range []string{"a1", "a2", "b", "c"} {
		a.do("PUT "+keys+"/"+key, "v").ok()
	}
	for _, query := range []string{"", "?prefix=", "?prefix=a&end=b"} {
		a.do("DELETE "+keys+query, "").problem(400, "invalid")
	}
	a.do("DELETE /v1/trees/t/", "").problem(404, "no_such_route")
	a.do("DELETE "+keys+"?prefix=a", "").equals(`{"deleted":2}`)
	a.do("DELETE "+keys+"?start=c", "").equals(`{"deleted":1}`)
	a.do("GET /v1/trees", "").equals(`{"trees":[{"name":"t","mode":"lww","keys":1,"bytes":2,"approximate":false}]}`)
	a.do("DELETE /v1/trees/t", "").ok()
	a.do("GET /v1/trees", "").equals(`{"trees":[]}`)
}
