package actors

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// An outage changes the state of every linked tree at once, and there may be thousands.
const treeLinesPerWindow, treeLineWindow = 20, 10 * time.Second

// linkLog writes the links' notes. Beyond an allowance, it sums up those about trees.
type linkLog struct {
	windowEnds time.Time
	written    int
	// held has the first of each kind of note that got no line in this window.
	held []heldNotes
}

type heldNotes struct {
	first *messages.LinkNote
	count int
}

func (l *linkLog) add(logger *slog.Logger, now time.Time, note *messages.LinkNote) {
	if note.Tree == "" {
		writeNote(logger, note)
		return
	}
	if l.sumUpIfDue(logger, now); l.written == 0 {
		l.windowEnds = now.Add(treeLineWindow)
	}
	if l.written < treeLinesPerWindow {
		l.written++
		writeNote(logger, note)
		return
	}
	if i := slices.IndexFunc(l.held, func(h heldNotes) bool { return h.first.Site == note.Site && h.first.Text == note.Text }); i >= 0 {
		l.held[i].count++
	} else {
		l.held = append(l.held, heldNotes{note, 1})
	}
}

func (l *linkLog) sumUpIfDue(logger *slog.Logger, now time.Time) {
	if now.Before(l.windowEnds) {
		return
	}
	for _, h := range l.held {
		writeNote(logger, h.first, slog.Int("more_like_it", h.count-1))
	}
	*l = linkLog{}
}

func (l *linkLog) deadline() time.Time {
	if len(l.held) == 0 {
		return time.Time{}
	}
	return l.windowEnds
}

func writeNote(logger *slog.Logger, note *messages.LinkNote, more ...slog.Attr) {
	details := []slog.Attr{slog.String("peer", note.Site), slog.String("tree", note.Tree), slog.String("reason", note.Reason)}
	details = slices.DeleteFunc(details, func(detail slog.Attr) bool { return detail.Value.String() == "" })
	logger.LogAttrs(context.Background(), slog.Level(note.Level), note.Text, append(details, more...)...)
}
