package engine

import (
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestWhoMayBeSeededAgain(t *testing.T) {
	const protected, degraded = messages.Health_HEALTH_PROTECTED, messages.Health_HEALTH_DEGRADED
	// A member is its role (p, m or r) and its finding (sound, damaged, partial or ?). The one in capitals asks.
	// With a last "!", writes need two copies.
	for _, test := range []struct {
		members string
		health  messages.Health
		differ  bool
		want    string
	}{
		{"ps MD", protected, false, "ps"},
		{"PD ms", protected, false, "ms"},
		{"ps MD", degraded, false, ""},
		{"ps MD", protected, true, ""},
		{"p? MD", protected, false, ""},
		{"pd MD", protected, false, ""},
		{"PD md", protected, false, ""},
		{"PD rs", protected, false, ""},
		{"pd ms MD", protected, false, ""},
		{"ps m? MD", protected, false, ""},
		{"ps MD md", protected, false, "ps"},
		{"ps md MD", protected, false, ""},
		{"ps m? RD", degraded, false, "ps"},
		{"pd ms RD", protected, false, ""},
		{"pp MD", protected, false, ""},
		{"ps MD!", protected, false, ""},
		{"ps ms MD!", protected, false, "ps"},
	} {
		check, site, asker := &messages.StoredCheck{Number: 1}, &messages.Report{Health: test.health}, uint64(0)
		if test.differ {
			check.Differing = []string{"t"}
		}
		for i, written := range strings.Fields(strings.TrimSuffix(test.members, "!")) {
			name, id := strings.ToLower(written), uint64(i+1)
			role := map[byte]messages.Role{'p': messages.Role_ROLE_PRIMARY, 'm': messages.Role_ROLE_MIRROR, 'r': messages.Role_ROLE_REPLICA}[name[0]]
			site.Members = append(site.Members, &messages.MemberReport{Member: &messages.Member{Id: id, Name: name, Voter: name[0] != 'r'}, Role: role})
			if name[1] != '?' {
				check.Findings = append(check.Findings, &messages.CopyFinding{Member: id, Check: 1, Damage: strings.Trim(name[1:], "sp"), Partial: name[1] == 'p'})
			}
			if name != written {
				asker, site.Role = id, role
			}
		}
		if got := sourceOfSeed(check, site, asker, 1+strings.Count(test.members, "!")).GetName(); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
