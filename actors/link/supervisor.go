package link

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// A child that panics waits this long at first, and twice as long each time after.
	firstRestartPause   = 100 * time.Millisecond
	longestRestartPause = 10 * time.Second
	// healthyAfter is how long a child must run for its earlier panics to be forgotten.
	healthyAfter = time.Minute
)

// supervisor starts the manager's children, and starts again those that panic.
type supervisor struct {
	out *rules.Outbox
	// wards are by connection, and then by tree.
	wards map[uint64]map[string]*ward
	// paused are those that wait to be started again, the soonest first.
	paused []*ward
}

// ward is a child as its supervisor knows it. It lasts as long as its connection.
type ward struct {
	connection uint64
	site, tree string
	// title names the child in the status.
	title string
	// build is told why the last machine failed, or "" for the first.
	build func(failure string) rules.Machine

	pauses               rules.Backoff
	startedAt, restartAt time.Time
	// failure is the latest, or "" if there has been none since the child was healthy.
	failure string
}

func (s *supervisor) adopt(now time.Time, w *ward) {
	if s.wards[w.connection] == nil {
		s.wards[w.connection] = map[string]*ward{}
	}
	s.wards[w.connection][w.tree] = w
	w.pauses = rules.Backoff{First: firstRestartPause, Longest: longestRestartPause}
	s.start(now, w)
}

func (s *supervisor) start(now time.Time, w *ward) {
	w.startedAt = now
	s.out.Spawn(childName(w.connection, w.tree), w.build(w.failure))
}

// dismiss stops the children of a connection.
func (s *supervisor) dismiss(connection uint64) {
	for _, tree := range slices.Sorted(maps.Keys(s.wards[connection])) {
		s.out.Dismiss(childName(connection, tree))
	}
	delete(s.wards, connection)
	s.paused = slices.DeleteFunc(s.paused, func(w *ward) bool { return w.connection == connection })
}

// failed begins a child's pause. It returns nil if the child had been dismissed.
func (s *supervisor) failed(now time.Time, report *messages.ChildFailed) *ward {
	connection, tree := parseChildName(report.Name)
	w := s.wards[connection][tree]
	if w == nil {
		return nil
	}
	if now.Sub(w.startedAt) >= healthyAfter {
		w.failure = ""
		w.pauses.Reset()
	}
	cause, _, _ := strings.Cut(report.Reason, "\n")
	failure := w.title + " failed: " + cause
	if w.failure == "" {
		s.out.Add(note(slog.LevelError, w.title+" failed, and will be started again", w.site, tree, strings.TrimSpace(report.Reason+"\n"+report.Stack)))
	} else if failure != w.failure {
		s.out.Add(note(slog.LevelError, w.title+" failed again", w.site, tree, cause))
	}
	w.failure, w.restartAt = failure, now.Add(w.pauses.Next())
	place, _ := slices.BinarySearchFunc(s.paused, w.restartAt, func(other *ward, at time.Time) int { return other.restartAt.Compare(at) })
	s.paused = slices.Insert(s.paused, place, w)
	return w
}

func (s *supervisor) restartDue(now time.Time) {
	for ; len(s.paused) > 0 && !now.Before(s.paused[0].restartAt); s.paused = s.paused[1:] {
		s.start(now, s.paused[0])
	}
}

func (s *supervisor) deadline() time.Time {
	if len(s.paused) == 0 {
		return time.Time{}
	}
	return s.paused[0].restartAt
}
