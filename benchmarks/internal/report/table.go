// Package report sums up rounds of measurements as Markdown tables, and holds
// them against targets.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Figure is something measured: a column of a table.
type Figure struct {
	Title    string
	Decimals int
}

// Round is what one run measured.
type Round map[Figure]float64

// Row is the rounds of one kind of run. It has none if its system was left out.
type Row struct {
	Label  string
	Rounds []Round
}

// Series is one figure in each of several rounds.
type Series []float64

// Of picks a figure from the rounds that have it.
func (r Row) Of(figure Figure) Series {
	var series Series
	for _, round := range r.Rounds {
		if value, found := round[figure]; found {
			series = append(series, value)
		}
	}
	return series
}

// Median is 0 for an empty series.
func (s Series) Median() float64 {
	if len(s) == 0 {
		return 0
	}
	sorted, last := slices.Sorted(slices.Values(s)), len(s)-1
	return (sorted[last/2] + sorted[(last+1)/2]) / 2
}

// format gives a middle value, and then the range of the rounds.
func (s Series) format(middle float64, decimals int) string {
	switch len(s) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%.*f", decimals, middle)
	}
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, middle, decimals, slices.Min(s), decimals, slices.Max(s))
}

// Table prints each figure's median and range. It leaves out a row that was not
// run, and a column that no row has.
func Table(w io.Writer, rows []Row, figures ...Figure) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return len(r.Rounds) == 0 })
	lines := [][]string{{""}}
	for _, row := range rows {
		lines = append(lines, []string{row.Label})
	}
	for _, figure := range figures {
		if !slices.ContainsFunc(rows, func(r Row) bool { return len(r.Of(figure)) > 0 }) {
			continue
		}
		lines[0] = append(lines[0], figure.Title)
		for i, row := range rows {
			series := row.Of(figure)
			lines[i+1] = append(lines[i+1], series.format(series.Median(), figure.Decimals))
		}
	}
	Cells(w, lines)
}

// Cells prints a table whose first line is its header, unless that is its only line.
func Cells(w io.Writer, lines [][]string) {
	if len(lines) < 2 {
		return
	}
	for i, cells := range lines {
		fmt.Fprintln(w, "|", strings.Join(cells, " | "), "|")
		if i == 0 {
			fmt.Fprintln(w, strings.Repeat("|---", len(cells))+"|")
		}
	}
	fmt.Fprintln(w)
}
