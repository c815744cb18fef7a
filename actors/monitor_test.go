package actors

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

type nobodyObserves struct{}

func (nobodyObserves) Observe(*messages.Report) {}

func newLoggingMonitor() (*monitor, *strings.Builder) {
	log := new(strings.Builder)
	return &monitor{logger: slog.New(slog.NewTextHandler(log, nil)), observer: nobodyObserves{}}, log
}

func TestAStartIsAWarningOnlyIfItLasts(t *testing.T) {
	waiting := &messages.Report{Reason: "waiting for n1", Advice: "Start it."}
	m, log := newLoggingMonitor()
	m.Step(time.Now(), waiting)
	if strings.Contains(log.String(), "WARN") {
		t.Errorf("at once: %s", log)
	}
	if m.Flush(m.Deadline()); !strings.Contains(log.String(), `WARN msg=health health=unavailable reason="waiting for n1" advice="Start it."`) {
		t.Errorf("after the start: %s", log)
	}

	m, log = newLoggingMonitor()
	m.Step(time.Now(), &messages.Report{Health: messages.Health_HEALTH_PROTECTED})
	if m.Step(time.Now(), waiting); !strings.Contains(log.String(), "WARN") {
		t.Errorf("once it has been healthy: %s", log)
	}
}

func TestNotesOnManyTreesAreCounted(t *testing.T) {
	m, log := newLoggingMonitor()
	now := time.Now()
	for i := range 10_000 {
		m.Step(now, &messages.LinkNote{Text: "tree streaming", Site: "west", Tree: fmt.Sprint("t", i)})
	}
	m.Step(now, &messages.LinkNote{Level: int32(slog.LevelWarn), Text: "tree blocked", Site: "west", Tree: "odd", Reason: "why"})
	m.Flush(m.Deadline())
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != treeLinesPerWindow+2 || !strings.HasSuffix(lines[treeLinesPerWindow], "tree=t20 more_like_it=9979") ||
		!strings.Contains(lines[treeLinesPerWindow+1], `WARN msg="tree blocked" peer=west tree=odd reason=why`) || !m.Deadline().IsZero() {
		t.Errorf("the log has %d lines, and ends with %q", len(lines), lines[max(0, len(lines)-2):])
	}
}
