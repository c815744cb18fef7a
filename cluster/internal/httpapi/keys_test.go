package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const keys = "/v1/trees/t/keys"

func TestPutGetDelete(t *testing.T) {
	a := open(t, cluster.Config{})
	a.do("GET "+keys+"/k", "").problem(404, "not_found")
	for _, value := range []string{"<script>alert(1)</script>", "", "\xff\x00", strings.Repeat("v", kv.MaxValueBytes)} {
		// MultiReader hides the length, so the body is chunked.
		for _, body := range []io.Reader{strings.NewReader(value), io.MultiReader(strings.NewReader(value))} {
			put := a.stream("PUT "+keys+"/k", body, "Content-Type: text/html").ok()
			got := a.do("GET "+keys+"/k?stale=true", "").ok()
			put.has(`{"version":` + got.header.Get("ETag") + `,"copies":1}`)
			if got.body != value || got.header.Get("ETag") != put.header.Get("ETag") || put.header.Get("Heliograph-Copies") != "1" ||
				got.header.Get("Content-Type") != "application/octet-stream" || got.header.Get("X-Content-Type-Options") != "nosniff" {
				t.Fatalf("put %.30q with %v, got %.30q with %v", value, put.header, got.body, got.header)
			}
		}
	}
	a.do("HEAD "+keys+"/k", "").ok()
	a.do("GET /v1/trees", "").ok().has(`{"trees":[{"name":"t","mode":"lww","keys":`)
	a.do("DELETE "+keys+"/k", "").ok()
	a.do("DELETE "+keys+"/k", "").ok()
	a.do("GET "+keys+"/k", "").problem(404, "not_found")
}

func TestOddKeysSurvive(t *testing.T) {
	direct := open(t, cluster.Config{})
	host := httptest.NewServer(http.StripPrefix("/kv", direct.node.Handler()))
	defer host.Close()
	for _, a := range []api{direct, {t, direct.node, host.URL + "/kv"}} {
		for path, key := range map[string]string{
			"a/b": "a/b", "a//b": "a//b", "/": "/", "..": "..", "../../status": "../../status", "a/./": "a/./",
			"a%2Fb%2f": "a/b/", "%00%FF": "\x00\xff", "%2541": "%41", "a+b%20%3F": "a+b ?", "{key}": "{key}",
			strings.Repeat("%FF", kv.MaxKeyBytes): strings.Repeat("\xff", kv.MaxKeyBytes),
		} {
			a.do("PUT "+keys+"/"+path, a.base).ok()
			if entry, err := a.node.Tree("t").Get(t.Context(), key); err != nil || string(entry.Value) != a.base {
				t.Errorf("%.30s: got %q, %v", path, entry.Value, err)
			}
			a.do("GET "+keys+"/"+url.PathEscape(key), "").ok().has(a.base)
		}
	}
}

func TestConditionsAndIdempotency(t *testing.T) {
	a := open(t, cluster.Config{})
	const k = keys + "/k"
	a.do("PUT "+k, "0", "If-Match: *").problem(412, "condition_failed").has(`"key":"k"`)
	first := a.do("PUT "+k, "1", "If-None-Match: *", "Idempotency-Key: once").ok()
	old := first.header.Get("ETag")
	a.do("PUT "+k, "2", "If-None-Match: *").problem(412, "condition_failed")
	a.do("GET "+k, "", "If-None-Match: \"other\", "+old).is(304)
	current := a.do("PUT "+k, "2", "If-Match: "+old).ok().header.Get("ETag")
	a.do("PUT "+k, "1", "If-None-Match: *", "Idempotency-Key: once").ok().has(first.body)
	a.do("PUT "+k, "3", "Idempotency-Key: once").problem(422, "idempotency_mismatch")
	a.do("GET "+k, "", "If-Match: "+old).problem(412, "condition_failed")
	a.do("DELETE "+k, "", "If-Match: "+old).problem(412, "condition_failed")
	for _, header := range []string{"If-Match: ", `If-Match: "7"`, "If-Match: " + old + "," + current, "If-None-Match: " + old, "Idempotency-Key: "} {
		a.do("PUT "+k, "4", header).problem(400, "invalid")
	}
	a.do("PUT "+k+"?min_copies=2", "4").problem(503, "unavailable")
	a.do("GET "+k, "", "If-None-Match: "+old).ok().has("2")
	a.do("DELETE "+k, "", "If-Match: "+current).ok()
}

// pages follows next, and returns each page's keys.
func (a api) pages(query string) string {
	a.t.Helper()
	var all [][]string
	for after := ""; ; {
		var page struct {
			Entries []struct {
				Key       string
				KeyBase64 []byte `json:"key_base64"`
			}
			Next       string
			NextBase64 []byte `json:"next_base64"`
		}
		a.do("GET "+keys+"?"+query+"&start_after="+url.QueryEscape(after), "").ok().decode(&page)
		var found []string
		for _, entry := range page.Entries {
			found = append(found, entry.Key+string(entry.KeyBase64))
		}
		all = append(all, found)
		if after = page.Next + string(page.NextBase64); after == "" {
			return fmt.Sprint(all)
		}
	}
}

func TestList(t *testing.T) {
	a := open(t, cluster.Config{})
	a.do("GET "+keys, "").ok().has(`{"entries":[],"next":null}`)
	for _, key := range []string{"a", "a%FF", "b", "c"} {
		a.do("PUT "+keys+"/"+key, "").ok()
	}
	for query, want := range map[string]string{
		"prefix=&limit=":            "[[a a\xff b c]]",
		"limit=2":                   "[[a a\xff] [b c]]",
		"limit=3&reverse=true":      "[[c b a\xff] [a]]",
		"prefix=a&limit=1&stale=1":  "[[a] [a\xff]]",
		"start=a%00&end=c&limit=10": "[[a\xff b]]",
	} {
		if got := a.pages(query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	a.do("PUT "+keys+"/b", "\xff").ok()
	a.do("GET "+keys, "").has(`{"key":"a","value":"","version":"`).has(`{"key":"b","value_base64":"/w==",`)

	for i := range 5 {
		a.do(fmt.Sprint("PUT ", keys, "/large", i), strings.Repeat("v", kv.MaxValueBytes)).ok()
	}
	if got := a.pages("prefix=large"); got != "[[large0 large1 large2 large3] [large4]]" {
		t.Errorf("large values came as %s", got)
	}
}

func TestBatch(t *testing.T) {
	a := open(t, cluster.Config{})
	const batch = "POST /v1/trees/t/batch"
	version := a.do("PUT "+keys+"/old", "0").ok().header.Get("ETag")
	ops := `{"ops":[
		{"op":"put","key":"text","value":"\ud83d\ude00\\ud800","if_absent":true},
		{"op":"put","key_base64":"/w==","value_base64":""},
		{"op":"check","key":"old","if_present":true},
		{"op":"delete","key":"old","if_version":` + version + `}]}`
	a.do(batch, ops).ok().has(`"copies":1`)
	a.do(batch, ops).problem(412, "condition_failed").has(`"key":"text"`)
	a.do("GET "+keys+"/text", "").ok().has(`😀\ud800`)

	for body, says := range map[string]string{
		``:                     "ops",
		`{"ops":[]}`:           "at least one",
		`{"ops":{}}`:           "ops",
		`[]`:                   "object",
		`{"ops":[`:             "JSON",
		`{"ops":[]} {}`:        "more after",
		`{"ops":[],"ttl":1}`:   "ttl",
		`{"ops":[{"ttl":1}]}`:  "ttl",
		`{"ops":[{"key":7}]}`:  "key",
		`{"ops":[null]}`:       "key",
		"{\"ops\":[\"\xff\"]}": "Unicode",
		`{"ops":["\ud800x"]}`:  "Unicode",

		`{"ops":[{"op":"add","key":"k"}]}`:                                "add",
		`{"ops":[{"op":"put","key":"k"}]}`:                                "value",
		`{"ops":[{"op":"check","key":"k"}]}`:                              "condition",
		`{"ops":[{"op":"delete","key":"k","value":""}]}`:                  "only a put",
		`{"ops":[{"op":"delete","key":"k","key_base64":"aw=="}]}`:         "either",
		`{"ops":[{"op":"delete","key_base64":"!"}]}`:                      "base64",
		`{"ops":[{"op":"delete","key":"text","if_version":""}]}`:          "not a version",
		`{"ops":[{"op":"delete","key":"text"},{"op":"delete","key":""}]}`: "operation 1",
	} {
		a.do(batch, body).problem(400, "invalid").has(says)
	}
	const remove = `{"op":"delete","key":"text"}`
	a.do(batch, `{"ops":[`+remove+`]}`, "If-Match: *").problem(400, "invalid")
	a.do(batch, `{"ops":[`+strings.Repeat(remove+",", kv.MaxBatchOps)+remove+`]}`).problem(413, "too_large").has("10000")
	if got := a.pages(""); got != "[[text \xff]]" {
		t.Errorf("the tree has %q", got)
	}
}

func TestBadRequests(t *testing.T) {
	a := open(t, cluster.Config{})
	for _, line := range []string{
		"PUT " + keys + "/k?tll=30s", "PUT " + keys + "/k?min_copies=0", "PUT " + keys + "/", "PUT /v1/trees/a%2Fb/keys/k",
		"GET " + keys + "/k?stale=maybe", "GET " + keys + "?limit=10001", "GET " + keys + "?limit=1&limit=2", "GET " + keys + "?prefix=%zz",
		"GET /v1/status?x", "GET /readyz?role=mirror",
	} {
		a.do(line, "").problem(400, "invalid")
	}
	large := strings.Repeat("v", kv.MaxValueBytes+1)
	a.do("PUT "+keys+"/k", large, "Expect: 100-continue").problem(413, "too_large").has("1 MiB")
	a.stream("PUT "+keys+"/k", io.MultiReader(strings.NewReader(large))).problem(413, "too_large")
	a.do("GET "+keys+"/"+large[:kv.MaxKeyBytes+1], "").problem(413, "too_large").has("4096")
	a.do("GET /v2/status", "").problem(404, "no_such_route")
	if allowed := a.do("POST "+keys+"/k", "").problem(405, "method_not_allowed").header.Get("Allow"); allowed != "DELETE, GET, PUT" {
		t.Errorf("Allow: %s", allowed)
	}
	a.do("GET /v1/trees", "").ok().has(`{"trees":[]}`)
}
