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
	Name   string
	value  float64
	rounds Series
	target Target
}

// Ratio checks the ratio of two medians. Its range is that of the rounds' own ratios.
func Ratio(name string, ours, theirs Series, target Target) Check {
	check := Check{Name: name, value: ours.Median() / theirs.Median(), target: target}
	for i := range min(len(ours), len(theirs)) {
		check.rounds = append(check.rounds, ours[i]/theirs[i])
	}
	return check
}

// Value checks a median.
func Value(name string, rounds Series, target Target) Check {
	return Check{Name: name, value: rounds.Median(), rounds: rounds, target: target}
}

// Checks prints those that were measured.
func Checks(w io.Writer, checks []Check) {
	lines := [][]string{{"", "Measured", "Target", "Met"}}
	for _, c := range checks {
		if len(c.rounds) == 0 {
			continue
		}
		verdict, decimals := "", 2
		if c.target.met != nil {
			verdict = map[bool]string{true: "yes", false: "**no**"}[c.target.met(c.value)]
		}
		if c.value < 1 {
			decimals = 3
		}
		lines = append(lines, []string{c.Name, c.rounds.format(c.value, decimals), c.target.words, verdict})
	}
	Cells(w, lines)
}
