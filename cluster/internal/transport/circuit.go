package transport

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

type circuitKey struct {
	address string
	kind    Kind
}

// circuit keeps a queue connected to its address.
type circuit struct {
	circuitKey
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

func newCircuit(t *Transport, key circuitKey) *circuit {
	maxBytes := t.limits.controlBytes
	if key.kind == kindBulk {
		maxBytes = t.limits.bulkBytes
	}
	return &circuit{
		circuitKey: key,
		transport:  t,
		queue:      queue{maxBytes: maxBytes, ready: make(chan struct{}, 1)},
		hurry:      make(chan struct{}, 1),
		id:         rand.Uint64(),
		created:    time.Now(),
	}
}

// run dials and sends until the circuit expires. The control circuit dials even with
// nothing to send, since the outcome is how a peer's death is learned.
func (ci *circuit) run() {
	t := ci.transport
	// failures paces the dials that fail. After a connection there is no pause,
	// unless connections keep breaking as soon as they are made.
	failures := rules.Backoff{First: time.Millisecond, Longest: t.config.Heartbeat}
	flaps := failures
	var pause, flapPause time.Duration
	for !t.expire(ci) && t.ctx.Err() == nil {
		if ci.kind == kindBulk && ci.queue.empty() {
			ci.wait(t.limits.unused, ci.queue.ready)
			continue
		}
		c, err := ci.dial()
		if err != nil {
			ci.fail(err)
			pause = failures.Next()
			if isUntrusted(err) {
				pause = t.config.Timeout
			}
		} else {
			began := time.Now()
			ci.carry(c)
			if time.Since(began) >= t.config.Heartbeat {
				flapPause = 0
				flaps.Reset()
			}
			failures.Reset()
			pause, flapPause = flapPause, flaps.Next()
		}
		if pause > 0 {
			ci.wait(pause, ci.hurry)
		}
	}
}

func (ci *circuit) wait(limit time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(limit):
	case <-early:
	case <-ci.transport.closing:
	}
}

func (ci *circuit) dial() (*conn, error) {
	t := ci.transport
	patience := t.dialPatience()
	if ci.slowResolver {
		patience = t.generousPatience()
	}
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	ci.attempts++
	c, err := t.dial(ctx, ci.address, &messages.Hello{
		Kind:              uint32(ci.kind),
		Circuit:           ci.id,
		Attempt:           ci.attempts,
		ReceiptIntervalMs: uint32(t.checkInterval().Milliseconds()),
	}, Sites{})
	lookup, ok := errors.AsType[*net.DNSError](err)
	ci.slowResolver = ok && lookup.IsTimeout
	return c, err
}

// fail drops what waited for a dial, and tells the handler.
func (ci *circuit) fail(err error) {
	t := ci.transport
	parcels := ci.take(nil)
	var losers []uint64
	for _, p := range parcels {
		losers = addID(losers, p.message.To)
	}
	ci.queue.release(parcels)
	if t.isClosing() {
		return
	}
	t.config.Logger.Debug("dial failed", "address", ci.address, "error", err)
	if isUntrusted(err) {
		t.handler().Untrusted(ci.address, err)
	} else if ci.kind == kindControl && isRefused(err) {
		t.handler().Refused(ci.address)
	}
	ci.reportDropped(losers...)
}

func (ci *circuit) reportDropped(ids ...uint64) {
	if ci.kind == kindBulk && !ci.transport.isClosing() {
		for _, id := range ids {
			ci.transport.handler().Dropped(ci.address, id)
		}
	}
}

func (ci *circuit) take(spare []parcel) []parcel {
	parcels := ci.queue.take(spare)
	if len(parcels) > 0 {
		ci.usedAt.Store(int64(time.Since(ci.created)))
	}
	return parcels
}

func (ci *circuit) unused() bool {
	return time.Since(ci.created)-time.Duration(ci.usedAt.Load()) >= ci.transport.limits.unused && ci.queue.empty()
}

func addID(ids []uint64, id uint64) []uint64 {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}
