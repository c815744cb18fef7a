package rest_test

import (
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestHistory(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	const tree = "/v1/trees/config/"
	first := a.Do("PUT "+tree+"history/colour", "blue", "If-None-Match: *").OK().Has(`"revision":2`)
	a.Do("PUT "+tree+"history/colour", "red", "If-Match: "+first.Header.Get("ETag")).OK().Has(`"revision":3`)
	a.Do("PUT "+tree+"history/colour", "green", "If-Match: "+first.Header.Get("ETag")).Problem(412, "condition_failed")
	past := a.Do("GET "+tree+"history/colour?revision=2", "").OK()
	if past.Body != "blue" || past.Header.Get("Heliograph-Revision") != "2" || past.Header.Get("Heliograph-Writes") != "1" {
		t.Errorf("revision 2 is %q, with %v", past.Body, past.Header)
	}
	if listed := a.Do("GET "+tree+"history", "").OK().Has(`"revision":3,"created":2,"writes":2`); listed.Header.Get("Heliograph-Revision") != "3" {
		t.Errorf("the listing has %v", listed.Header)
	}
	a.Do("DELETE "+tree+"history?prefix=c", "").Equals(`{"deleted":1}`)
	a.Do("GET "+tree+"history?revision=3", "").OK().Has(`"red"`)
	a.Do("DELETE "+tree+"revisions?before=3", "").Equals(`{"first":3}`)
	a.Do("GET "+tree+"revisions", "").Equals(`{"first":3,"latest":4}`)

	a.Do("GET "+tree+"history?revision=2", "").Problem(410, "compacted")
	a.Do("GET "+tree+"watch?revision=2", "").Problem(410, "compacted")
	a.Do("GET "+tree+"history/colour?revision=9", "").Problem(400, "future_revision")
	a.Do("GET "+tree+"history/colour?revision=0", "").Problem(400, "invalid")
	a.Do("DELETE "+tree+"revisions", "").Problem(400, "invalid").Has("before")
	a.Do("GET "+tree+"keys/colour", "").Problem(409, "wrong_mode").Has("history")
	a.Do("GET /v1/trees", "").OK().Has(`"mode":"history"`)

	const both = `{"mode":"history","ops":[{"op":"put","key":"a","value":"1","if_absent":true},{"op":"put","key":"b","value":"2"}]}`
	a.Do("POST "+tree+"batch", both).OK().Has(`"revision":5`)
	a.Do("POST "+tree+"batch", both).Problem(412, "condition_failed")
	a.Do("GET "+tree+"history?prefix=b", "").OK().Has(`"revision":5`)
	a.Do("POST "+tree+"batch", `{"mode":"history","ops":[{"op":"put","key":"a","value":"1","ttl":"1s"}]}`).Problem(400, "invalid").Has("ttl")
	a.Do("POST /v1/txn", `{"ops":[{"tree":"config","mode":"history","op":"delete","key":"a"}]}`).Problem(400, "invalid").Has("mode")
	a.Do("PUT "+tree+"history/a", strings.Repeat("x", 3<<19+1)).Problem(413, "too_large").Has("1.5 MiB")
}
