package report

import (
	"fmt"
	"io"
)

// Target is a bound on a figure or a ratio. The zero Target asks for nothing.
type Target struct {
	words string
	met   func(value float64) bool
}

// AtLeast is a lower bound.
func AtLeast(bound float64) Target {
	return Target{fmt.Sprint("at least ", bound), func(value float64) bool { return value >= bound }}
}

// AtMost is an upper bound.
func AtMost(bound float64) Target {
	return Target{fmt.Sprint("at most ", bound), func(value float64) bool { return value <= bound }}
}

// Check is a result beside its target.
type Check struct {
	figure Figure
	value  float64
	rounds Series
	target Target
}

// Ratio checks the ratio of two medians. Its range is that of the rounds' own ratios.
func Ratio(name string, ours, theirs Series, target Target) Check {
	check := Check{figure: Figure{name, 3}, value: ours.Median() / theirs.Median(), target: target}
	for i := range min(len(ours), len(theirs)) {
		check.rounds = append(check.rounds, ours[i]/theirs[i])
	}
	return check
}

// Value checks the median of one of a row's figures.
func Value(row Row, figure Figure, target Target) Check {
	return Check{figure, row.Of(figure).Median(), row.Of(figure), target}
}

// Checks prints those that were measured.
func Checks(w io.Writer, checks []Check) {
	lines := [][]string{{"", "Measured", "Target", "Met"}}
	for _, c := range checks {
		if len(c.rounds) == 0 {
			continue
		}
		verdict := ""
		if c.target.met != nil {
			verdict = map[bool]string{true: "yes", false: "**no**"}[c.target.met(c.value)]
		}
		lines = append(lines, []string{c.figure.Title, c.rounds.format(c.value, c.figure.Decimals), c.target.words, verdict})
	}
	Cells(w, lines)
}
