package rest_test

import (
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestOperatorsRoutes(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/k", "v").OK()
	a.Do("GET /healthz", "").OK()
	a.Do("GET /readyz?role=primary", "").OK()
	a.Do("GET /v1/status", "").OK().Has(`"role":"primary"`).Has(`"health":"single"`)
	a.Do("GET /metrics", "").OK().Has("heliograph_")
	a.Do("GET /v1/members", "").OK().Has(`{"members":[{"name":"n0"`)

	a.Do("POST /v1/failover", `{"to":"n0"}`).OK().Has(`{"primary":"n0"}`)
	a.Do("POST /v1/failover", "").Problem(409, "refused")
	a.Do("POST /v1/failover", `{"target":"n0"}`).Problem(400, "invalid")
	a.Do("POST /v1/members", `{"action":"remove","name":"n0"}`).Problem(409, "refused")
	a.Do("POST /v1/members", `{"action":"promote","name":"n9"}`).Problem(404, "no_such_member")
	a.Do("POST /v1/members", `{"action":"evict","name":"n0"}`).Problem(400, "invalid")
	a.Do("POST /v1/members", `{"action":"demote"}`).Problem(400, "invalid")

	info, err := cluster.VerifyBackup(strings.NewReader(a.Do("POST /v1/backup", "").OK().Body))
	if err != nil || info.Keys != 1 {
		t.Errorf("the backup is %+v, %v", info, err)
	}
}

func TestANodeWithNoPrimary(t *testing.T) {
	t.Parallel()
	a := fronttest.OpenAlone(t, cluster.RoleData)
	a.Do("GET /healthz", "").OK()
	a.Do("GET /readyz", "").Problem(503, "not_ready")
	a.Do("GET /readyz?role=primary", "").Problem(503, "not_ready")
	a.Do("GET /v1/status", "").OK().Has(`"health":"unavailable"`)
	a.Do("PUT "+keys+"/k", "v").Problem(503, "unavailable").Has("absent")
}
