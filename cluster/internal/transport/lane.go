package transport

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

type laneKey struct {
	address string
	kind    Kind
}

// lane keeps a queue connected to its address.
type lane struct {
	laneKey
	transport *Transport
	queue     queue
	// hurry cuts a pause between dials short.
	hurry chan struct{}

	id, attempts uint64
	created      time.Time
	// usedAt is the time from created to when messages last left the queue.
	usedAt atomic.Int64
	// slowResolver is set once a name took longer to resolve than a dial may.
	slowResolver bool
}

func newLane(t *Transport, key laneKey) *lane {
	maxBytes := t.limits.controlBytes
	if key.kind == kindBulk {
		maxBytes = t.limits.bulkBytes
	}
	return &lane{
		laneKey:   key,
		transport: t,
		queue:     queue{maxBytes: maxBytes, ready: make(chan struct{}, 1)},
		hurry:     make(chan struct{}, 1),
		id:        rand.Uint64(),
		created:   time.Now(),
	}
}

// run dials and sends until the lane expires. The control lane dials even with
// nothing to send, since the outcome is how a peer's death is learned.
func (l *lane) run() {
	t := l.transport
	// flapPause is the first pause after a connection: none, unless connections
	// keep breaking as soon as they are made.
	var pause, flapPause time.Duration
	for !t.expire(l) && t.ctx.Err() == nil {
		if l.kind == kindBulk && l.queue.empty() {
			l.wait(t.limits.unused, l.queue.ready)
			continue
		}
		c, err := l.dial()
		if err != nil {
			l.fail(err)
			pause = l.longer(pause)
			if isUntrusted(err) {
				pause = t.config.Timeout
			}
		} else {
			began := time.Now()
			l.carry(c)
			if time.Since(began) >= t.config.Heartbeat {
				flapPause = 0
			}
			pause, flapPause = flapPause, l.longer(flapPause)
		}
		if pause > 0 {
			l.wait(pause, l.hurry)
		}
	}
}

func (l *lane) longer(pause time.Duration) time.Duration {
	return min(max(2*pause, time.Millisecond), l.transport.config.Heartbeat)
}

func (l *lane) wait(limit time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(limit):
	case <-early:
	case <-l.transport.closing:
	}
}

func (l *lane) dial() (*conn, error) {
	t := l.transport
	patience := t.dialPatience()
	if l.slowResolver {
		patience = t.generousPatience()
	}
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	l.attempts++
	c, err := t.dial(ctx, l.address, &messages.Hello{
		Kind:              uint32(l.kind),
		Lane:              l.id,
		Attempt:           l.attempts,
		ReceiptIntervalMs: uint32(t.checkInterval().Milliseconds()),
	})
	lookup, ok := errors.AsType[*net.DNSError](err)
	l.slowResolver = ok && lookup.IsTimeout
	return c, err
}

// fail drops what waited for a dial, and tells the handler.
func (l *lane) fail(err error) {
	t := l.transport
	parcels := l.take(nil)
	var losers []uint64
	for _, p := range parcels {
		losers = addID(losers, p.message.To)
	}
	l.queue.release(parcels)
	if t.isClosing() {
		return
	}
	t.config.Logger.Debug("dial failed", "address", l.address, "error", err)
	if isUntrusted(err) {
		t.handler().Untrusted(l.address, err)
	} else if l.kind == kindControl && isRefused(err) {
		t.handler().Refused(l.address)
	}
	l.reportDropped(losers...)
}

func (l *lane) reportDropped(ids ...uint64) {
	if l.kind == kindBulk && !l.transport.isClosing() {
		for _, id := range ids {
			l.transport.handler().Dropped(l.address, id)
		}
	}
}

func (l *lane) take(spare []parcel) []parcel {
	parcels := l.queue.take(spare)
	if len(parcels) > 0 {
		l.usedAt.Store(int64(time.Since(l.created)))
	}
	return parcels
}

func (l *lane) unused() bool {
	return time.Since(l.created)-time.Duration(l.usedAt.Load()) >= l.transport.limits.unused && l.queue.empty()
}

func addID(ids []uint64, id uint64) []uint64 {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}
