package rest_test

import (
	"strings"
	"testing"

	"filippo.io/age"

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

	identity, _ := age.GenerateX25519Identity()
	sealed := a.Do("POST /v1/backup", `{"format":2,"recipients":["`+identity.Recipient().String()+`"]}`).OK().Body
	plain, err := age.Decrypt(strings.NewReader(sealed), identity)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := cluster.VerifyBackup(plain); err != nil || info.Keys != 1 || info.Format != 2 {
		t.Errorf("the encrypted backup is %+v, %v", info, err)
	}
	tooMany := strings.Repeat(`"`+identity.Recipient().String()+`",`, 32) + `"` + identity.Recipient().String() + `"`
	for _, recipients := range []string{"", `""`, `"` + identity.String() + `"`, tooMany} {
		if got := a.Do("POST /v1/backup", `{"recipients":[`+recipients+`]}`); got.Status != 400 || strings.Contains(got.Body, identity.String()) {
			t.Errorf("the recipients [%.80s] got %d %.80q", recipients, got.Status, got.Body)
		}
	}
	if got := a.Do("POST /v1/verify", "").OK().Body; !strings.Contains(got, `"passed":true`) {
		t.Errorf("the check found %s", got)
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
