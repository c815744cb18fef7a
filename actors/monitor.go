package actors

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// Observer is given each report, for metrics.
type Observer interface {
	Observe(*messages.Report)
}

// monitor logs each change in the node's view of its site, once. It is an actor
// of its own so that a slow log handler delays no heartbeat.
type monitor struct {
	reactive
	logger   *slog.Logger
	observer Observer
	last     *messages.Report
}

func (m *monitor) Step(_ time.Time, message proto.Message) {
	switch message := message.(type) {
	case *messages.Report:
		m.compare(message)
	case *messages.LinkNote:
		details := []slog.Attr{slog.String("peer", message.Site), slog.String("tree", message.Tree), slog.String("reason", message.Reason)}
		details = slices.DeleteFunc(details, func(detail slog.Attr) bool { return detail.Value.String() == "" })
		m.logger.LogAttrs(context.Background(), slog.Level(message.Level), message.Text, details...)
	}
}

func (m *monitor) compare(now *messages.Report) {
	before := m.last
	m.last = now
	m.observer.Observe(now)

	if now.Role != before.GetRole() || now.Primary != before.GetPrimary() {
		m.logger.Info("role", "role", messages.Word(now.Role), "term", now.Term, "primary", now.Primary)
	}
	if before == nil || now.Health != before.Health || now.Reason != before.Reason {
		if now.Reason == "" {
			m.logger.Info("health", "health", messages.Word(now.Health))
		} else {
			m.logger.Warn("health", "health", messages.Word(now.Health), "reason", now.Reason)
		}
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
			level = slog.LevelWarn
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
