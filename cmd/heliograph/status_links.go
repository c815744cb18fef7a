package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// maxStatusRows is how many rows of links the status prints before it lists only the worst.
const maxStatusRows = 100

func describeLinkedSite(site kv.LinkedSite) string {
	var trees []string
	for _, state := range []kv.LinkState{kv.LinkBlocked, kv.LinkConnecting, kv.LinkSeeding, kv.LinkStreaming} {
		if n := site.Trees[state]; n > 0 {
			trees = append(trees, fmt.Sprint(count(n, "tree"), " ", state))
		}
	}
	text := fmt.Sprintf("%s: %s", printable(site.Site), cmp.Or(strings.Join(trees, ", "), string(site.State)))
	if n := site.Trees[kv.LinkLocal]; n > 0 {
		text += fmt.Sprintf(" (%s not shipped)", count(n, "history tree"))
	}
	if site.LagWrites == nil || *site.LagWrites == 0 {
		return text
	}
	age := time.Duration(*site.LagMillis) * time.Millisecond
	if age > 10*time.Second {
		age = age.Round(time.Second)
	}
	return fmt.Sprintf("%s; behind by %s and %v", text, count(*site.LagWrites, "write"), age)
}

func printWorstLinks(status kv.Status) error {
	if len(status.Links) <= maxStatusRows || len(status.LinkedSites) == 0 {
		return printLinks(status.Links)
	}
	var worst []kv.LinkStatus
	for _, site := range status.LinkedSites {
		worst = append(worst, site.Worst...)
	}
	err := printLinks(worst)
	fmt.Printf("These are the worst of %s. \"heliograph link list\" shows them all.\n", count(len(status.Links), "row"))
	return err
}

// printLinks follows another table, and prints nothing for a site with no link.
func printLinks(links []kv.LinkStatus) error {
	if len(links) == 0 {
		return nil
	}
	fmt.Println()
	table := newTable("LINK", "TREE", "STATE", "LAG", "WIRE", "DICTIONARY", "TOMBSTONES", "REASON")
	for _, l := range links {
		table.row(l.Site, l.Tree, string(l.State), describeLag(l.LagWrites, l.LagMillis),
			unlessZero(l.WireVersion), unlessZero(l.Dictionary), fmt.Sprint(l.WaitingTombstones), describeTree(l))
	}
	return table.Flush()
}

// describeTree gives the reason, and then what else an operator should know.
func describeTree(l kv.LinkStatus) string {
	notes := []string{l.Reason}
	if l.Writer != "" {
		notes = append(notes, "one-way from "+l.Writer)
	}
	if l.Conflicts > 0 {
		notes = append(notes, count(l.Conflicts, "conflict")+" so far")
	}
	return strings.TrimPrefix(strings.Join(notes, "; "), "; ")
}
