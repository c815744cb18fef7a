package rest_test

import (
	"fmt"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestATransaction(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("POST /v1/trees/stock/counters/apples", `{"add":1,"at_most":1}`).Equals(`{"value":1}`)
	a.Do("POST /v1/trees/stock/counters/apples", `{"add":1,"at_most":1}`).Problem(412, "condition_failed")
	sale := `{"ops":[{"op":"put","tree":"orders","key":"%s","value":"v","ttl":"1h"},{"op":"add","tree":"stock","mode":"counter","key":"apples","amount":-1,"at_least":0}]}`
	a.Do("POST /v1/txn", fmt.Sprintf(sale, "a")).OK().Has(`"values":[0]`)
	a.Do("POST /v1/txn", fmt.Sprintf(sale, "b")).Problem(412, "condition_failed").Has(`"tree":"stock","key":"apples"`)
	a.Do("POST /v1/trees/orders/batch", `{"ops":[{"op":"touch","key":"a","ttl":"2h"}]}`).OK()
	a.Do("POST /v1/read", `{"keys":[{"tree":"orders","key":"a"}]}`).OK().Has(`"present":true,"value":"v","version":`)
	a.Do("POST /v1/read", `{"keys":[{"tree":"orders","key_base64":"/w=="},{"tree":"stock","mode":"counter","key":"apples"}]}`).
		Equals(`{"entries":[{"tree":"orders","key_base64":"/w==","present":false},{"tree":"stock","key":"apples","present":true,"value":0}]}`)

	for _, bad := range []string{
		`{"op":"put","key":"k","value":"v"}`,
		`{"op":"put","tree":"t","key":"k","value":"v","amount":1}`,
		`{"op":"put","tree":"t","key":"k","value":"v","lease":""}`,
		`{"op":"put","tree":"t","key":"k","value":"v","lease":null}`,
		`{"op":"put","tree":"t","key":"k","value":"v","if_lock":"x"}`,
		`{"op":"touch","tree":"t","key":"k"}`,
		`{"op":"add","tree":"t","key":"k","amount":1}`,
		`{"op":"add","tree":"u","mode":"counter","key":"k","amount":1,"at_least":null}`,
		`{"op":"add","tree":"u","mode":"sum","key":"k","amount":1}`,
	} {
		a.Do("POST /v1/txn", `{"ops":[{"op":"put","tree":"t","key":"first","value":""},`+bad+`]}`).Problem(400, "invalid").Has("operation 1")
	}
	a.Do("GET /v1/trees/t/keys/first", "").Is(404)
}

func TestLeasesAndLocks(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	var lease struct{ ID string }
	var lock struct{ Fence string }
	a.Do("POST /v1/leases", `{"ttl":"1h"}`).OK().Decode(&lease)
	a.Do("PUT /v1/trees/t/keys/k?lease="+lease.ID, "v").OK()
	a.Do("GET /v1/trees/t/keys", "").OK().Has(`"lease":"` + lease.ID)
	a.Do("POST /v1/leases/"+lease.ID+"/renew", "").Equals(`{"id":"` + lease.ID + `","ttl":"1h0m0s"}`)

	const job = "/v1/trees/locks/locks/job"
	asking := `{"lease":"` + lease.ID + `","holder":"web-1","wait":"20ms"}`
	a.Do("POST "+job, asking).OK().Decode(&lock)
	a.Do("POST "+job, asking).Problem(409, "locked")
	a.Do("GET "+job, "").OK().Has(`"holder":"web-1"`).Has(lock.Fence)
	a.Do("GET /v1/leases/"+lease.ID, "").OK().Has(`"keys":2`)
	fenced := `{"mode":"counter","ops":[{"op":"add","key":"n","amount":1,"if_lock":"` + lock.Fence + `"}]}`
	a.Do("POST /v1/trees/work/batch", fenced).OK()
	a.Do("DELETE "+job, "").Problem(400, "invalid")
	a.Do("DELETE "+job+"?fence="+lock.Fence, "").OK()
	a.Do("DELETE "+job+"?fence="+lock.Fence, "").Problem(409, "lock_lost")
	a.Do("POST /v1/trees/work/batch", fenced).Problem(412, "condition_failed").Has(`"tree":"locks"`)
	a.Do("GET "+job, "").Problem(404, "not_found")

	a.Do("DELETE /v1/leases/"+lease.ID, "").OK()
	a.Do("GET /v1/trees/t/keys/k", "").Is(404)
	a.Do("POST /v1/leases/"+lease.ID+"/renew", "").Problem(404, "no_such_lease")
	a.Do("POST /v1/leases", `{}`).Problem(400, "invalid")
	a.Do("GET /v1/leases/nonsense", "").Problem(400, "invalid")
}
