package report

import (
	"strings"
	"testing"
)

func TestTablesAndChecks(t *testing.T) {
	rate, unmeasured := Figure{Title: "Rate"}, Figure{Title: "Other"}
	ours := Row{"ours", []Round{{rate: 90}, {rate: 10}, {rate: 40}, {rate: 20}}}
	theirs := Row{"theirs", []Round{{rate: 10}, {rate: 10}, {rate: 20}, {rate: 20}}}
	var leftOut Row

	var got strings.Builder
	Table(&got, []Row{ours, leftOut, theirs}, rate, unmeasured)
	Checks(&got, []Check{
		Ratio("ratio", ours.Of(rate), theirs.Of(rate), AtLeast(2)),
		Ratio("with a row that was left out", ours.Of(rate), leftOut.Of(rate), AtLeast(2)),
		Value(ours, rate, AtMost(29)),
	})
	const want = `|  | Rate |
|---|---|
| ours | 30 (10–90) |
| theirs | 15 (10–20) |

|  | Measured | Target | Met |
|---|---|---|---|
| ratio | 2.000 (1.000–9.000) | at least 2 | yes |
| Rate | 30 (10–90) | at most 29 | **no** |

`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}
