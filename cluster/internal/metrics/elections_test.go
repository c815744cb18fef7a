package metrics

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestElectionsAreTimedFromTheLastPrimarysLastWord(t *testing.T) {
	var h electionHistory
	see := func(atMillis, heardMillis int64, term uint64, primary string) {
		h.observe(time.UnixMilli(atMillis), &messages.Report{Term: term, Primary: primary, Members: []*messages.MemberReport{
			{Role: messages.Role_ROLE_PRIMARY, LastHeard: time.UnixMilli(heardMillis).UnixNano()},
		}})
	}
	see(1000, 1000, 2, "n0")
	see(2400, 2000, 2, "n0")
	see(2500, 0, 3, "")
	see(2600, 2600, 4, "n1")
	want := []Election{{4, "n1", time.UnixMilli(2600), new(uint64(600))}, {2, "n0", time.UnixMilli(1000), nil}}
	if diff := cmp.Diff(want, h.latest); diff != "" {
		t.Error(diff)
	}

	for term := range uint64(100) {
		see(3000, 3000, term+5, "n0")
	}
	if len(h.latest) != keptElections || h.latest[0].Term != 104 {
		t.Errorf("kept %+v", h.latest)
	}
}
