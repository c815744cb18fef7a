package service

import (
	"context"
	"log/slog"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// slowLines is the name under which slow requests share one allowance of lines. No token can have it.
const slowLines = " slow"

// timeRead is deferred by a method that reads.
func (c *Caller) timeRead(began time.Time, kind metrics.ReadKind, tree string, reads int) {
	took := time.Since(began)
	c.service.config.Calls.Read(kind, reads, took)
	c.logIfSlow(took, kind.String(), tree, reads)
}

// timeScan times a scan to its first page, since the rest goes at its reader's pace.
func (c *Caller) timeScan(request *messages.ScanRequest, page func([]*messages.KeyValue) bool, scan func(page func([]*messages.KeyValue) bool) error) error {
	began, timed := time.Now(), false
	stop := func() {
		if !timed {
			timed = true
			c.timeRead(began, metrics.Scan, request.Range.GetTree(), 1)
		}
	}
	defer stop()
	return scan(func(entries []*messages.KeyValue) bool {
		stop()
		return page(entries)
	})
}

// timeWrites is deferred by a method that writes.
func (c *Caller) timeWrites(began time.Time, writes ...*messages.Write) {
	if len(writes) > 0 {
		c.logIfSlow(time.Since(began), "write", writes[0].Tree, len(writes))
	}
}

// logIfSlow names the tree of a request's first part, and never a key.
func (c *Caller) logIfSlow(took time.Duration, kind, tree string, parts int) {
	if slow := c.service.config.SlowRequest; slow == 0 || took < slow {
		return
	}
	unlogged, allowed := c.service.audit.allow(slowLines, time.Now())
	if !allowed {
		return
	}
	line := []slog.Attr{slog.String("kind", kind), slog.Int64("took_ms", took.Milliseconds()), slog.String("by", c.grant.Label)}
	if model.ValidateTree(tree) == nil {
		line = append(line, slog.String("tree", tree))
	}
	if parts > 1 {
		line = append(line, slog.Int("parts", parts))
	}
	if !c.host {
		line = append(line, slog.String("from", c.credentials.Address))
	}
	if unlogged > 0 {
		line = append(line, slog.Int("earlier_ones_not_logged", unlogged))
	}
	c.service.audit.logger.LogAttrs(context.Background(), slog.LevelWarn, "slow request", line...)
}

func firstTree(keys []*messages.ReadKey) string {
	if len(keys) == 0 {
		return ""
	}
	return keys[0].Tree
}
