package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/cluster/internal/engine"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// Status returns the node's view of its site. An unhealthy site is no error, and
// nor is a node that has stopped: the reason says so.
func (n *Node) Status(ctx context.Context) (kv.Status, error) {
	return n.host.Service.Host().Status(ctx)
}

// statusWithoutLinks asks no other node.
func (n *Node) statusWithoutLinks(ctx context.Context) (kv.Status, error) {
	report, err := n.engine.Report(ctx)
	if err != nil {
		return kv.Status{}, err
	}
	status := kv.Status{
		Name: report.Name, Site: report.Site, Role: kv.Role(messages.Word(report.Role)), Term: report.Term,
		Primary: report.Primary, Health: kv.Health(messages.Word(report.Health)), Reason: report.Reason, Advice: report.Advice,
		Ready: report.Ready, Warnings: append(append([]string{}, report.Warnings...), n.engine.FileWarnings()...), Members: []kv.Member{},
		Level: report.Level, Writes: report.Writes, Elections: []kv.Election{},
	}
	disk := n.engine.Disk()
	status.Disk = kv.Disk{LiveBytes: disk.LiveBytes, ReclaimableBytes: disk.ReclaimableBytes, PinnedBytes: disk.PinnedBytes, FreeBytes: disk.FreeBytes}
	for _, seen := range n.engine.Metrics.Elections() {
		status.Elections = append(status.Elections, kv.Election(seen))
	}
	for _, row := range report.Members {
		status.Members = append(status.Members, memberStatus(row))
	}
	if moment := n.engine.LastBackup(); !moment.IsZero() {
		status.LastBackup = &moment
	}
	addCheck(&status, n.engine.LatestCheck(), report.Members)
	return status, nil
}

func addCheck(status *kv.Status, stored *messages.StoredCheck, members []*messages.MemberReport) {
	if stored == nil {
		return
	}
	check := &kv.Check{Number: stored.Number, Began: clockTime(stored.Began), Copies: []kv.Copy{}, Differ: len(stored.Differing) > 0}
	check.Trees = stored.DifferingTrees()
	if status.Check = check; check.Differ {
		status.Warnings = append(status.Warnings, model.CopiesDiffer(check.Trees))
	}
	for _, row := range members {
		if row.Member.Witness {
			continue
		}
		one := copyStatus(stored, row)
		if check.Copies = append(check.Copies, one); one.Damage != "" {
			status.Warnings = append(status.Warnings, model.CopyIsDamaged(one.Name, one.Damage))
		}
	}
}

func copyStatus(check *messages.StoredCheck, row *messages.MemberReport) kv.Copy {
	finding := check.FindingOf(row.Member.Id)
	one := kv.Copy{Name: row.Member.Name, State: kv.CopySound, Damage: finding.GetDamage()}
	switch {
	case engine.IsChecking(check, row):
		one.State = kv.CopyChecking
	case check.Awaits(row.Member.Id):
		one.State = kv.CopyAbsent
	case one.Damage != "":
		one.State = kv.CopyDamaged
	case finding.Digest != 0:
		one.Digest = fmt.Sprintf("%016x", finding.Digest)
	}
	return one
}

func memberStatus(row *messages.MemberReport) kv.Member {
	standing := row.Standing
	m := kv.Member{
		Name: row.Member.Name, ID: election.FormatID(row.Member.Id), Address: row.Member.Address, API: row.Api, Etcd: row.Etcd,
		Role: kv.Role(messages.Word(row.Role)), Version: row.Version, MaxLevel: row.MaxLevel, Silence: kv.Silence(messages.Word(row.Silence)),
		State: kv.MemberState(messages.Word(standing.State)), Alert: kv.Alert(messages.Word(standing.Alert)),
	}
	if standing.LagWrites != nil {
		m.LagWrites = new(*standing.LagWrites)
	}
	if standing.LagMs != nil {
		m.LagMillis = new(*standing.LagMs)
	}
	if row.LastHeard != 0 {
		m.LastUpdate = new(time.Unix(0, row.LastHeard).UTC())
	}
	if seeding := standing.Seeding; seeding != nil {
		m.Seeding = &kv.Seeding{SentBytes: seeding.SentBytes, Percent: int(seeding.Percent)}
	}
	return m
}
