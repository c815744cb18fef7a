package etcdapi

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const (
	// pieceBytes is the unit in which a reply's progress is seen.
	pieceBytes = 64 << 10
	// A reply that has not moved for this long costs its client the connection. The shorter
	// time holds for a large one, while other callers wait for memory.
	stallTimeout, crowdedStallTimeout = time.Minute, 2 * time.Second
)

// outbox has the replies that wait for their clients. Unlike our own protocols' pages they cannot be
// dropped and read again, so the only way to get their memory back is to hang up.
type outbox struct {
	mu      sync.Mutex
	parcels map[*parcel]struct{}
}

// parcel is one reply on its way.
type parcel struct {
	outbox *outbox
	large  bool
	hangUp func()
	// lost, which may be nil, is set once the connection has ended. Nothing else tells of that.
	lost *atomic.Bool

	// The outbox's lock guards these.
	unsentBytes int
	movedAt     time.Time
	finished    bool
	then        func()
}

func (o *outbox) post(sizeBytes int, hangUp func(), lost *atomic.Bool) *parcel {
	p := &parcel{outbox: o, large: service.CopiesOfAPage*sizeBytes > service.SmallMessageBytes, hangUp: hangUp, lost: lost, unsentBytes: sizeBytes, movedAt: time.Now()}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.parcels == nil {
		o.parcels = map[*parcel]struct{}{}
	}
	o.parcels[p] = struct{}{}
	return p
}

func (p *parcel) sent(sizeBytes int) {
	p.outbox.mu.Lock()
	p.unsentBytes -= sizeBytes
	whole := p.unsentBytes == 0
	if !whole {
		p.movedAt = time.Now()
	}
	if p.outbox.mu.Unlock(); whole {
		p.finish()
	}
}

func (p *parcel) finish() {
	p.outbox.mu.Lock()
	then := p.then
	p.finished, p.then = true, nil
	delete(p.outbox.parcels, p)
	if p.outbox.mu.Unlock(); then != nil {
		then()
	}
}

// afterward runs then once the parcel has left memory, which is at once if it is nil. It replaces any earlier then.
func (p *parcel) afterward(then func()) {
	if p != nil {
		p.outbox.mu.Lock()
		finished := p.finished
		if !finished {
			p.then = then
		}
		if p.outbox.mu.Unlock(); !finished {
			return
		}
	}
	then()
}

func (o *outbox) dropStalled(now time.Time, crowded bool) {
	for _, p := range o.stalled(now, crowded) {
		p.hangUp()
		p.finish()
	}
}

func (o *outbox) stalled(now time.Time, crowded bool) (stalled []*parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for p := range o.parcels {
		still := now.Sub(p.movedAt)
		if still > stallTimeout || (crowded && p.large && still > crowdedStallTimeout) || (p.lost != nil && p.lost.Load()) {
			stalled = append(stalled, p)
		}
	}
	return stalled
}

// finishAll is for when every connection has been closed.
func (o *outbox) finishAll() { o.dropStalled(time.Now().Add(2*stallTimeout), false) }
