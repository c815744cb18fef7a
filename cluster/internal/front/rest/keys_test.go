package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const keys = "/v1/trees/t/keys"

func TestPutGetDelete(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("GET "+keys+"/k", "").Problem(404, "not_found")
	for _, value := range []string{"<script>alert(1)</script>", "", "\xff\x00", strings.Repeat("v", kv.MaxValueBytes)} {
		// MultiReader hides the length, so the body is chunked.
		for _, body := range []io.Reader{strings.NewReader(value), io.MultiReader(strings.NewReader(value))} {
			put := a.Stream("PUT "+keys+"/k", body, "Content-Type: text/html").OK()
			got := a.Do("GET "+keys+"/k?stale=true", "").OK()
			put.Has(`{"version":` + got.Header.Get("ETag") + `,"copies":1}`)
			if got.Body != value || got.Header.Get("ETag") != put.Header.Get("ETag") || put.Header.Get("Heliograph-Copies") != "1" ||
				got.Header.Get("Content-Type") != "application/octet-stream" || got.Header.Get("X-Content-Type-Options") != "nosniff" {
				t.Fatalf("put %.30q with %v, got %.30q with %v", value, put.Header, got.Body, got.Header)
			}
		}
	}
	a.Do("HEAD "+keys+"/k", "").OK()
	a.Do("GET /v1/trees", "").OK().Has(`{"trees":[{"name":"t","mode":"lww","keys":`)
	a.Do("DELETE "+keys+"/k", "").OK()
	a.Do("DELETE "+keys+"/k", "").OK()
	a.Do("GET "+keys+"/k", "").Problem(404, "not_found")
}

func TestOddKeysSurvive(t *testing.T) {
	direct := fronttest.Open(t, cluster.Config{})
	host := httptest.NewServer(http.StripPrefix("/kv", direct.Node.Handler()))
	defer host.Close()
	for _, a := range []fronttest.API{direct, {T: t, Node: direct.Node, Base: host.URL + "/kv"}} {
		for path, key := range map[string]string{
			"a/b": "a/b", "a//b": "a//b", "/": "/", "..": "..", "../../status": "../../status", "a/./": "a/./",
			"a%2Fb%2f": "a/b/", "%00%FF": "\x00\xff", "%2541": "%41", "a+b%20%3F": "a+b ?", "{key}": "{key}",
			strings.Repeat("%FF", kv.MaxKeyBytes): strings.Repeat("\xff", kv.MaxKeyBytes),
		} {
			a.Do("PUT "+keys+"/"+path, a.Base).OK()
			if entry, err := a.Node.Tree("t").Get(t.Context(), key); err != nil || string(entry.Value) != a.Base {
				t.Errorf("%.30s: got %q, %v", path, entry.Value, err)
			}
			a.Do("GET "+keys+"/"+url.PathEscape(key), "").OK().Has(a.Base)
		}
	}
}

func TestConditionsAndIdempotency(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	const k = keys + "/k"
	a.Do("PUT "+k, "0", "If-Match: *").Problem(412, "condition_failed").Has(`"key":"k"`)
	first := a.Do("PUT "+k, "1", "If-None-Match: *", "Idempotency-Key: once").OK()
	old := first.Header.Get("ETag")
	a.Do("PUT "+k, "2", "If-None-Match: *").Problem(412, "condition_failed")
	a.Do("GET "+k, "", "If-None-Match: \"other\", "+old).Is(304)
	current := a.Do("PUT "+k, "2", "If-Match: "+old).OK().Header.Get("ETag")
	a.Do("PUT "+k, "1", "If-None-Match: *", "Idempotency-Key: once").OK().Has(first.Body)
	a.Do("PUT "+k, "3", "Idempotency-Key: once").Problem(422, "idempotency_mismatch")
	a.Do("GET "+k, "", "If-Match: "+old).Problem(412, "condition_failed")
	a.Do("DELETE "+k, "", "If-Match: "+old).Problem(412, "condition_failed")
	for _, header := range []string{"If-Match: ", `If-Match: "7"`, "If-Match: " + old + "," + current, "If-None-Match: " + old, "Idempotency-Key: "} {
		a.Do("PUT "+k, "4", header).Problem(400, "invalid")
	}
	a.Do("PUT "+k+"?min_copies=2", "4").Problem(503, "unavailable")
	a.Do("GET "+k, "", "If-None-Match: "+old).OK().Has("2")
	a.Do("DELETE "+k, "", "If-Match: "+current).OK()
}

// pages follows next, and returns each page's keys.
func pages(a fronttest.API, query string) string {
	a.T.Helper()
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
		a.Do("GET "+keys+"?"+query+"&start_after="+url.QueryEscape(after), "").OK().Decode(&page)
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
	a := fronttest.Open(t, cluster.Config{})
	a.Do("GET "+keys, "").OK().Has(`{"entries":[],"next":null}`)
	for _, key := range []string{"a", "a%FF", "b", "c"} {
		a.Do("PUT "+keys+"/"+key, "").OK()
	}
	for query, want := range map[string]string{
		"prefix=&limit=":            "[[a a\xff b c]]",
		"limit=2":                   "[[a a\xff] [b c]]",
		"limit=3&reverse=true":      "[[c b a\xff] [a]]",
		"prefix=a&limit=1&stale=1":  "[[a] [a\xff]]",
		"start=a%00&end=c&limit=10": "[[a\xff b]]",
	} {
		if got := pages(a, query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	a.Do("PUT "+keys+"/b", "\xff").OK()
	a.Do("GET "+keys, "").Has(`{"key":"a","value":"","version":"`).Has(`{"key":"b","value_base64":"/w==",`)

	for i := range 5 {
		a.Do(fmt.Sprint("PUT ", keys, "/large", i), strings.Repeat("v", kv.MaxValueBytes)).OK()
	}
	if got := pages(a, "prefix=large"); got != "[[large0 large1 large2 large3] [large4]]" {
		t.Errorf("large values came as %s", got)
	}
}

func TestBatch(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	const batch = "POST /v1/trees/t/batch"
	version := a.Do("PUT "+keys+"/old", "0").OK().Header.Get("ETag")
	ops := `{"ops":[
		{"op":"put","key":"text","value":"\ud83d\ude00\\ud800","if_absent":true},
		{"op":"put","key_base64":"/w==","value_base64":""},
		{"op":"check","key":"old","if_present":true},
		{"op":"delete","key":"old","if_version":` + version + `}]}`
	a.Do(batch, ops).OK().Has(`"copies":1`)
	a.Do(batch, ops).Problem(412, "condition_failed").Has(`"key":"text"`)
	a.Do("GET "+keys+"/text", "").OK().Has(`😀\ud800`)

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
		`{"ops":[{"op":"delete","key":"k","value":""}]}`:                  `takes no \"value`,
		`{"ops":[{"op":"delete","key":"k","key_base64":"aw=="}]}`:         "either",
		`{"ops":[{"op":"delete","key_base64":"!"}]}`:                      "base64",
		`{"ops":[{"op":"delete","key":"text","if_version":""}]}`:          "not a version",
		`{"ops":[{"op":"delete","key":"text"},{"op":"delete","key":""}]}`: "operation 1",
	} {
		a.Do(batch, body).Problem(400, "invalid").Has(says)
	}
	const remove = `{"op":"delete","key":"text"}`
	a.Do(batch, `{"ops":[`+remove+`]}`, "If-Match: *").Problem(400, "invalid")
	a.Do(batch, `{"ops":[`+strings.Repeat(remove+",", kv.MaxBatchOps)+remove+`]}`).Problem(413, "too_large").Has("10000")
	if got := pages(a, ""); got != "[[text \xff]]" {
		t.Errorf("the tree has %q", got)
	}
}

func TestBadRequests(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	for _, line := range []string{
		"PUT " + keys + "/k?tll=30s", "PUT " + keys + "/k?min_copies=0", "PUT " + keys + "/", "PUT /v1/trees/a%2Fb/keys/k",
		"GET " + keys + "/k?stale=maybe", "GET " + keys + "?limit=10001", "GET " + keys + "?limit=1&limit=2", "GET " + keys + "?prefix=%zz",
		"GET /v1/status?x", "GET /readyz?role=mirror",
	} {
		a.Do(line, "").Problem(400, "invalid")
	}
	large := strings.Repeat("v", kv.MaxValueBytes+1)
	a.Do("PUT "+keys+"/k", large, "Expect: 100-continue").Problem(413, "too_large").Has("1 MiB")
	a.Stream("PUT "+keys+"/k", io.MultiReader(strings.NewReader(large))).Problem(413, "too_large")
	a.Do("GET "+keys+"/"+large[:kv.MaxKeyBytes+1], "").Problem(413, "too_large").Has("4096")
	a.Do("GET /v2/status", "").Problem(404, "no_such_route")
	if allowed := a.Do("POST "+keys+"/k", "").Problem(405, "method_not_allowed").Header.Get("Allow"); allowed != "DELETE, GET, PUT" {
		t.Errorf("Allow: %s", allowed)
	}
	a.Do("GET /v1/trees", "").OK().Has(`{"trees":[]}`)
}
