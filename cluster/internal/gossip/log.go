package gossip

import (
	"context"
	"log/slog"
	"strings"
)

// logWriter passes memberlist's log on at the debug level: what it calls errors
// are the routine of a peer being down. It goes quiet when ctx ends, because
// memberlist's timers cannot be stopped and log when they fire.
type logWriter struct {
	ctx    context.Context
	logger *slog.Logger
}

func (w logWriter) Write(line []byte) (int, error) {
	if w.ctx.Err() == nil {
		w.logger.Debug("gossip", "detail", strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
