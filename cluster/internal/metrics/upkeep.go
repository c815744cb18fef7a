package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/messages"
)

// upkeepSeries are about backups, and checks of the copies.
type upkeepSeries struct{ lastBackup, lastCheck, damaged, differ *prometheus.Desc }

func (m *Metrics) describeUpkeep() upkeepSeries {
	return upkeepSeries{
		lastBackup: m.describe("last_backup_timestamp_seconds", "The moment of the latest backup, or the latest that an archive can restore; absent if there is none."),
		lastCheck:  m.describe("last_check_timestamp_seconds", "When the latest check of the copies began; absent if none has."),
		damaged:    m.describe("copies_damaged", "Members whose copies a check has found damaged."),
		differ:     m.describe("copies_differ", "1 if sound copies differed when they were last compared."),
	}
}

// collect returns how many warnings the check adds to the status.
func (u upkeepSeries) collect(s scrape, node Node, report *messages.Report) (warnings int) {
	if moment := node.LastBackup(); !moment.IsZero() {
		s.gauge(u.lastBackup, float64(moment.UnixMilli())/1e3)
	}
	check := node.LatestCheck()
	if check == nil {
		return 0
	}
	for _, row := range report.GetMembers() {
		if check.FindingOf(row.Member.Id).GetDamage() != "" {
			warnings++
		}
	}
	s.gauge(u.lastCheck, float64(check.Began)/1e9)
	s.gauge(u.damaged, float64(warnings))
	s.flag(u.differ, len(check.Differing) > 0)
	return warnings + min(1, len(check.Differing))
}
