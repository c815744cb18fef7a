package refill

import (
	"context"
	"errors"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// stepWait outlasts a failover on any preset.
	stepWait = time.Minute
	// pageBytes are read at a time, with entryBytes for each key beside its own.
	pageBytes, entryBytes = 8 << 20, 128
)

// heldKeys reads the site's tree with a new scan for each page, since one scan would be kept
// waiting for any time. A refill writes only behind what has been read, so it never meets its own writes.
type heldKeys struct {
	site Site
	keys *messages.KeyRange
	page []*messages.KeyValue
	// last ended the latest page.
	last  *messages.KeyValue
	ended bool
}

// peek returns nil at the end.
func (h *heldKeys) peek(ctx context.Context) (*messages.KeyValue, error) {
	if len(h.page) == 0 && !h.ended {
		if err := h.readPage(ctx); err != nil {
			return nil, err
		}
	}
	if len(h.page) == 0 {
		return nil, nil
	}
	return h.page[0], nil
}

func (h *heldKeys) pop() { h.page = h.page[1:] }

func (h *heldKeys) readPage(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepWait)
	defer cancel()
	for bytes := 0; ; {
		h.keys.Start = h.last.GetKey()
		err := h.site.Scan(ctx, &messages.ScanRequest{Range: h.keys}, func(entries []*messages.KeyValue) bool {
			for _, entry := range entries {
				if h.last == nil || compare(h.keys.Mode, entry, h.last) > 0 {
					h.page, h.last, bytes = append(h.page, entry), entry, bytes+entry.SizeVT()+entryBytes
				}
			}
			return bytes < pageBytes
		})
		if _, cutShort := errors.AsType[model.CutShort](err); !cutShort || ctx.Err() != nil {
			h.ended = bytes < pageBytes
			return err
		}
	}
}
