package actors

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// Observer is given each report, for metrics.
type Observer interface {
	Observe(*messages.Report)
}

// startingFor is how long a node that has just started may be unhealthy before that is a warning.
const startingFor = 10 * time.Second

// monitor logs each change in the node's view of its site, once. It is an actor
// of its own so that a slow log handler delays no heartbeat.
type monitor struct {
	logger   *slog.Logger
	observer Observer
	last     *messages.Report
	// startEnds is zero unless the node is starting, and has yet to see its site healthy.
	startEnds time.Time
	links     linkLog
}

func (m *monitor) Step(now time.Time, message proto.Message) {
	switch message := message.(type) {
	case *messages.Report:
		if m.last == nil {
			m.startEnds = now.Add(startingFor)
		}
		m.compare(message)
	case *messages.LinkNote:
		m.links.add(m.logger, now, message)
	}
}

func (m *monitor) Flush(now time.Time) []rules.Effect {
	if !m.startEnds.IsZero() && !now.Before(m.startEnds) {
		m.startEnds = time.Time{}
		m.logHealth(m.last)
	}
	m.links.sumUpIfDue(m.logger, now)
	return nil
}

func (m *monitor) Deadline() time.Time { return rules.Earliest(m.startEnds, m.links.deadline()) }

func (m *monitor) logHealth(report *messages.Report) {
	if report.Reason == "" {
		m.startEnds = time.Time{}
		m.logger.Info("health", "health", messages.Word(report.Health))
		return
	}
	m.logger.Log(context.Background(), m.levelOfTrouble(), "health", "health", messages.Word(report.Health), "reason", report.Reason, "advice", report.Advice)
}

func (m *monitor) levelOfTrouble() slog.Level {
	if m.startEnds.IsZero() {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

func (m *monitor) compare(now *messages.Report) {
	before := m.last
	m.last = now
	m.observer.Observe(now)

	if now.Role != before.GetRole() || now.Primary != before.GetPrimary() {
		m.logger.Info("role", "role", messages.Word(now.Role), "term", now.Term, "primary", now.Primary)
	}
	if before == nil || now.Health != before.Health || now.Reason != before.Reason {
		m.logHealth(now)
	}
	if now.Level != before.GetLevel() {
		m.logger.Info("level", "site_level", now.Level)
	}
	for _, warning := range now.Warnings {
		if !slices.Contains(before.GetWarnings(), warning) {
			m.logger.Warn("warning", "text", warning)
		}
	}
	// The primary's word on members is everyone's, so it alone logs it.
	if now.Role == messages.Role_ROLE_PRIMARY {
		m.logMembers(before.GetMembers(), now.Members)
	}
}

func (m *monitor) logMembers(before, now []*messages.MemberReport) {
	find := func(rows []*messages.MemberReport, id uint64) *messages.MemberReport {
		for _, row := range rows {
			if row.Member.Id == id {
				return row
			}
		}
		return nil
	}
	for _, row := range now {
		old, standing := find(before, row.Member.Id), row.Standing
		if old != nil && old.Role == row.Role && old.Standing.State == standing.State &&
			old.Standing.Alert == standing.Alert && (old.Standing.Seeding == nil) == (standing.Seeding == nil) {
			continue
		}
		level := slog.LevelInfo
		if standing.Alert != messages.Alert_ALERT_NONE || standing.State == messages.MemberState_STATE_FAILED {
			level = m.levelOfTrouble()
		}
		m.logger.Log(context.Background(), level, "member", "member", row.Member.Name, "role", messages.Word(row.Role),
			"state", messages.Word(standing.State), "alert", messages.Word(standing.Alert), "seeding", standing.Seeding != nil)
	}
	for _, old := range before {
		if find(now, old.Member.Id) == nil {
			m.logger.Info("member removed", "member", old.Member.Name)
		}
	}
}
