package main

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
)

const mebibyte = 1 << 20

var (
	allCPU           = report.Figure{Title: "All CPU, µs/call", Decimals: 1}
	primaryCPU       = report.Figure{Title: "Primary's CPU, µs/call", Decimals: 1}
	stolenCPU        = report.Figure{Title: "CPU stolen, %"}
	primaryMemory    = report.Figure{Title: "Primary's peak memory, MiB"}
	mirrorMemory     = report.Figure{Title: "Mirror's peak memory, MiB"}
	witnessCPU       = report.Figure{Title: "Witness's CPU, % of the primary's", Decimals: 1}
	witnessMemory    = report.Figure{Title: "Witness's peak memory, MiB", Decimals: 1}
	witnessOwnMemory = report.Figure{Title: "Witness's own memory, MiB", Decimals: 1}
	witnessDisk      = report.Figure{Title: "Witness's disk, MiB", Decimals: 2}
	elections        = report.Figure{Title: "Elections"}
)

// ourServers is a system whose processes are a Heliograph site.
type ourServers interface {
	Primary() *heliograph.Node
	Mirror() *heliograph.Node
	Witness() *heliograph.Node
	Elections(context.Context) (uint64, error)
}

// usage is the processor time used up to a moment.
type usage struct {
	at time.Time
	// total includes this program, which is the client.
	total   time.Duration
	stolen  time.Duration
	servers map[*process.Process]time.Duration
}

func readUsage(store system) (usage, error) {
	total, totalErr := process.OwnCPU()
	stolen, err := process.StolenCPU()
	err = errors.Join(totalErr, err)
	u := usage{time.Now(), total, stolen, map[*process.Process]time.Duration{}}
	for _, server := range store.Processes() {
		used, failure := server.CPU()
		u.servers[server], u.total, err = used, u.total+used, errors.Join(err, failure)
	}
	return u, err
}

func (u usage) secondsOf(node *heliograph.Node, before usage) float64 {
	return (u.servers[&node.Process] - before.servers[&node.Process]).Seconds()
}

// addCosts adds to a load's figures what it has cost since before.
func (u usage) addCosts(before usage, store system, figures report.Round) {
	millionCalls := figures[rate] * u.at.Sub(before.at).Seconds() / 1e6
	figures[allCPU] = (u.total - before.total).Seconds() / millionCalls
	figures[stolenCPU] = 100 * (u.stolen - before.stolen).Seconds() / u.at.Sub(before.at).Seconds() / float64(runtime.NumCPU())
	if site, ours := store.(ourServers); ours {
		primary := u.secondsOf(site.Primary(), before)
		figures[primaryCPU] = primary / millionCalls
		figures[witnessCPU] = 100 * u.secondsOf(site.Witness(), before) / primary
	}
}

// inspect adds what Heliograph's servers have needed since they started.
func inspect(ctx context.Context, store system, figures report.Round) error {
	site, ours := store.(ourServers)
	if !ours {
		return nil
	}
	for figure, node := range map[report.Figure]*heliograph.Node{
		primaryMemory: site.Primary(), mirrorMemory: site.Mirror(), witnessMemory: site.Witness(),
	} {
		peak, err := node.PeakMemoryBytes()
		if err != nil {
			return err
		}
		figures[figure] = float64(peak) / mebibyte
	}
	own, ownErr := site.Witness().OwnMemoryBytes()
	disk, diskErr := process.DiskBytes(site.Witness().Dir)
	held, err := site.Elections(ctx)
	figures[witnessOwnMemory], figures[witnessDisk], figures[elections] = float64(own)/mebibyte, float64(disk)/mebibyte, float64(held)
	return errors.Join(ownErr, diskErr, err)
}

func witnessChecks(row report.Row) []report.Check {
	return []report.Check{
		report.Value(row, witnessCPU, report.AtMost(5)),
		report.Value(row, witnessMemory, report.AtMost(40)),
		report.Value(row, witnessOwnMemory, report.AtMost(16)),
		report.Value(row, witnessDisk, report.AtMost(16)),
	}
}

func ratio(figure report.Figure, ours, theirs report.Row, target report.Target) report.Check {
	return report.Ratio(figure.Title+": "+ours.Label+" ÷ "+theirs.Label, ours.Of(figure), theirs.Of(figure), target)
}

var (
	noTarget report.Target
	// A ratio to release 1 should be one of these, for a rate and for a time.
	nearlyAsFast, nearlyAsQuick = report.AtLeast(0.9), report.AtMost(1.11)
)
