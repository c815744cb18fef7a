package cluster_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// conflicts lists them a few at a time.
func (s *site) conflicts() (all []string) {
	s.t.Helper()
	client := s.dial()
	for query := (kv.ConflictQuery{Limit: 2}); ; {
		page, err := client.Conflicts(s.ctx(), query)
		if must(s.t, err); len(page) == 0 {
			return slices.Sorted(slices.Values(all))
		}
		for _, c := range page {
			if query.Before = c.ID; c.Won.Time.Before(c.Lost.Time) || c.Lost.Deleted != (c.LostValue == nil) {
				s.t.Errorf("%s lists %+v", s.domain, c)
			}
			all = append(all, fmt.Sprintf("%s: %s beat %s=%s", c.Key, c.Won.Site, c.Lost.Site, c.LostValue))
		}
	}
}

func TestBothSitesListAConflictAndNeitherAnOverwrite(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	e, w := east.lone(), west.lone()
	e.put("overwritten", "1")
	for _, key := range []string{"range-1", "range-2"} {
		w.put(key, "old")
	}
	east.flush(west)
	west.flush(east)
	part(east, west)
	w.put("overwritten", "2")
	e.put("stock", "49")
	e.put("stock", "48")
	w.put("stock", "48")
	w.put("deleted", "by west")
	e.delete("deleted")
	must(t, failure(e.tree().DeleteRange(east.ctx(), kv.Prefix("range"))))
	w.put("range-1", "new")
	w.put("range-2", "new")
	e.delete("both deleted")
	w.delete("both deleted")
	rejoin(east, west)
	east.flush(west)
	west.flush(east)

	want := []string{"deleted: east beat west=by west", "range-1: west beat east=", "range-2: west beat east=", "stock: west beat east=48"}
	for _, pair := range [][2]*site{{east, west}, {west, east}} {
		if got, counted := pair[0].conflicts(), pair[0].linkMetric("link_conflicts_total", pair[1]); !slices.Equal(got, want) || counted != 4 {
			t.Errorf("%s lists %q, and counts %v", pair[0].domain, got, counted)
		}
	}
	if body := e.request("GET", "/v1/conflicts?trees=t*").Body.String(); !strings.Contains(body, `"deleted":false,"value":"by west"}`) {
		t.Errorf("over HTTP: %s", body)
	}

	// A request that names no format is release 1's.
	backup := e.request("POST", "/v1/backup")
	must(t, failure(cluster.VerifyBackup(bytes.NewReader(backup.Body.Bytes()))))
	e.backUp()()
	if got := east.conflicts(); len(got) > 0 {
		t.Errorf("a backup held %q", got)
	}
}

func TestConflictsGoWithTheTombstoneAge(t *testing.T) {
	t.Parallel()
	east, west := newSites(t, func(m *member) { m.config.Links.TombstoneAge = 100 * time.Millisecond })
	linkBoth(east, west)
	east.lone().put("first", "v")
	awaitHoldings(holdings{"t/first": "v"}, west)
	west.flush(east)
	part(east, west)
	east.lone().put("k", "e")
	west.lone().put("k", "w")
	rejoin(east, west)
	east.await("the conflict to come and go", func() bool {
		page, err := east.lone().node().Conflicts(east.ctx(), kv.ConflictQuery{})
		return err == nil && east.shipping(west, "t").Conflicts == 1 && len(page) == 0
	})
}
