package cluster_test

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestTheAuditSaysWhoDidWhatAndNoSecret(t *testing.T) {
	t.Parallel()
	const value = "a-private-value"
	admin, billing := cluster.NewSecret(), cluster.NewSecret()
	s := newSite(t, "a", func(m *member) {
		m.config.Security = cluster.SecurityConfig{AuditTrees: []string{"orders"}, Grants: []cluster.Grant{
			{Token: admin, Access: cluster.AccessAdmin, Name: "ops"},
			{Token: billing, Access: cluster.AccessWrite, Name: "billing", Trees: []string{"orders", "t"}},
		}}
	})
	ctx, node := s.ctx(), s.lone().node()
	dial := func(token string) *kv.Client {
		client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{node.APIAddr()}, Token: token})
		must(t, err)
		t.Cleanup(func() { client.Close() })
		return client
	}
	ops, team := dial(admin), dial(billing)
	var batch kv.Batch
	for i := range 5000 {
		batch.Put(fmt.Sprint("k", i), nil)
	}
	s.succeeds(team.Tree("t").Apply(ctx, &batch))
	must(t, failure(team.Tree("t").DeleteRange(ctx, kv.Prefix("k"))))
	s.succeeds(team.Tree("orders").Put(ctx, "o\n17", []byte(value)))
	wantRefusal(t, failure(team.Tree("sessions").Put(ctx, "k", []byte(value))), kv.ErrForbidden, "sessions")
	wantRefusal(t, team.DropTree(ctx, "t"), kv.ErrForbidden, "cannot drop")
	must(t, ops.DropTree(ctx, "t"))
	must(t, ops.Backup(ctx, io.Discard))
	must(t, ops.AddLink(ctx, kv.Link{Site: "west", Addresses: []string{"127.0.0.1:1"}, Send: []string{"t"}}))
	wantRefusal(t, ops.RemoveMember(ctx, "nobody"), kv.ErrNoSuchMember, "nobody")
	must(t, node.DropTree(ctx, "orders"))
	s.lone().request("GET", "/v1/status")

	const from = ` from=[\d.]+:\d+ `
	want := []string{
		`action="delete range" by=billing tree=t start=k end=l` + from + `outcome=done`,
		`action=put by=billing tree=orders key="o\\n17"` + from + `outcome=done`,
		`action=write by=billing` + from + `outcome="forbidden: the token does not cover tree \\"sessions`,
		`action=write by=billing` + from + `outcome="forbidden: .*cannot drop`,
		`action="drop tree" by=ops tree=t` + from + `outcome=done`,
		`action=backup by=ops` + from + `outcome=done`,
		`action="add link" by=ops site=west .* send=t .*outcome=done`,
		`action="remove member" by=ops member=nobody` + from + `outcome="no such member`,
		`action="drop tree" by="the host program" tree=orders outcome=done`,
		`action=observe by=unknown` + from + `outcome="unauthorized`,
	}
	log := s.log.String()
	lines := regexp.MustCompile(`msg=audit .*`).FindAllString(log, -1)
	if len(lines) != len(want) || strings.Contains(log, value) || strings.Contains(log, admin) || strings.Contains(log, billing) {
		t.Fatalf("the audit has %d lines, not %d, or the log has a secret", len(lines), len(want))
	}
	for i, line := range lines {
		if !regexp.MustCompile(want[i]).MatchString(line) {
			t.Errorf("got %s, want %s", line, want[i])
		}
	}
}
