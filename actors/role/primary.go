package role

import (
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxEntriesInFlight lets one entry be applied while others are synced and
	// sent. Beyond it batches wait, and so make the next entry larger.
	maxEntriesInFlight = 4
	// maxEntryBytes is exceeded only by an entry of one batch.
	maxEntryBytes = 1 << 20
)

// primary takes writes for one term.
type primary struct {
	*Rules

	// A call passes through these in order, and counts in pendingBytes throughout.
	queue        []waiting
	inFlight     []proposal
	awaitCopies  []applied
	pendingBytes int

	chores    chores
	leaseTime leaseTime
	proposals uint64
	// pacedUntil is when the next entry may go, while writes are slowed.
	pacedUntil time.Time
}

type proposal struct {
	id    uint64
	calls []waiting
	since time.Time
}

// applied is a call whose reply is known, but may not be sent yet.
type applied struct {
	waiting
	index uint64
	reply *messages.Reply
}

func (p *primary) copiesNeeded(call *messages.Call) uint32 {
	return max(p.cfg.MinCopies, call.GetBatch().MinCopies)
}

func (p *primary) admit(call *messages.Call) {
	if needed := p.copiesNeeded(call); p.news.Copies < needed {
		p.refuse(call, messages.Code_TOO_FEW_COPIES, tooFewCopies(needed, p.news))
	} else if p.news.NoSpace != "" && storesAnything(call.GetBatch()) {
		p.refuse(call, messages.Code_NO_SPACE, p.news.NoSpace)
	} else if w, fits := p.weigh(call, p.pendingBytes); fits {
		p.queue = append(p.queue, w)
		p.pendingBytes += w.bytes
	}
}

func storesAnything(batch *messages.Batch) bool {
	return len(batch.LinkStep.GetDelivery().GetRecords()) > 0 || slices.ContainsFunc(batch.Writes, (*messages.Write).Stores)
}

func (p *primary) finish(w waiting, reply *messages.Reply) {
	p.pendingBytes -= w.bytes
	p.answer(w.Call, reply)
}

func (p *primary) finishAll(calls []waiting, code messages.Code, reason string) {
	for _, w := range calls {
		p.finish(w, &messages.Reply{Code: code, Reason: reason})
	}
}

func (p *primary) hasRoom() bool { return len(p.inFlight) < maxEntriesInFlight && !p.news.Paused }

func (p *primary) writesAreDue() bool { return len(p.queue) > 0 && !p.now.Before(p.pacedUntil) }

func (p *primary) choresAreDue() bool {
	at := rules.Earliest(p.chores.next(&p.cfg), p.leasesDue())
	return !at.IsZero() && !p.now.Before(at)
}

func (p *primary) flush() {
	p.countLeaseTime()
	if p.news.BytesPerSecond == 0 {
		p.pacedUntil = time.Time{}
	}
	for p.hasRoom() && (p.writesAreDue() || p.choresAreDue()) {
		p.propose()
	}
	for len(p.awaitCopies) > 0 && p.now.Sub(p.awaitCopies[0].since) >= p.cfg.Patience {
		w := p.awaitCopies[0].waiting
		p.awaitCopies = p.awaitCopies[1:]
		p.finish(w, &messages.Reply{Code: messages.Code_UNKNOWN_OUTCOME, Reason: tooFewCopies(p.copiesNeeded(w.Call), p.news)})
	}
}

func (p *primary) deadline() time.Time {
	var deadline time.Time
	if p.hasRoom() {
		if deadline = p.chores.next(&p.cfg); !deadline.IsZero() {
			deadline = p.now.Add(min(deadline.Sub(p.now), recheckWallClock))
		}
		if deadline = rules.Earliest(deadline, p.leasesDue()); len(p.queue) > 0 {
			deadline = rules.Earliest(deadline, p.pacedUntil)
		}
	}
	if p.chores.meta.GetLeases() != nil {
		deadline = rules.Earliest(deadline, p.leaseTime.countedAt.Add(leaseTick))
	}
	if len(p.awaitCopies) > 0 {
		deadline = rules.Earliest(deadline, p.awaitCopies[0].since.Add(p.cfg.Patience))
	}
	return deadline
}

// propose makes one entry of whatever waits. There is no timer: an idle site
// proposes a lone write at once.
func (p *primary) propose() {
	p.proposals++
	entry := &messages.Proposal{
		Id: p.proposals, Stamp: uint64(max(0, p.now.UnixNano())), Level: messages.LevelField(p.news.Level),
		FeedBytes: p.cfg.FeedBytes, TombstoneAge: uint64(p.cfg.TombstoneAge), Chores: p.choresAreDue(),
		Elapsed: uint64(p.leaseTime.unlogged),
	}
	if p.leaseTime.unlogged = 0; entry.Chores {
		p.chores.inFlight, p.chores.last, p.chores.dropped = entry.Id, p.now, false
		if p.chores.meta.GetHistories() != nil {
			entry.HistoryAge = uint64(p.cfg.HistoryAge)
		}
	}
	var n, bytes int
	var writes uint64
	for ; p.writesAreDue() && n < len(p.queue) && (n == 0 || bytes+p.queue[n].bytes <= maxEntryBytes); n++ {
		batch := p.queue[n].GetBatch()
		entry.Batches = append(entry.Batches, batch)
		bytes, writes = bytes+p.queue[n].bytes, writes+batch.Weight()
	}
	data, err := entry.MarshalVT()
	if err != nil {
		panic(fmt.Errorf("encode a log entry: %w", err))
	}
	p.inFlight = append(p.inFlight, proposal{entry.Id, slices.Clone(p.queue[:n]), p.now})
	p.queue = slices.Delete(p.queue, 0, n)
	if pace := p.news.BytesPerSecond; pace != 0 && n > 0 {
		p.pacedUntil = p.now.Add(time.Duration(len(data)) * time.Second / time.Duration(pace))
	}
	p.out.Tell(rules.Election, &messages.Propose{Term: p.news.Term, Id: entry.Id, Data: data, Writes: writes})
}

// land takes a proposal out of flight, and returns its calls.
func (p *primary) land(id uint64) []waiting {
	i := slices.IndexFunc(p.inFlight, func(sent proposal) bool { return sent.id == id })
	if i < 0 {
		panic(fmt.Sprintf("proposal %d of term %d is not in flight", id, p.news.Term))
	}
	if p.chores.inFlight == id {
		p.chores.inFlight = 0
	}
	calls := p.inFlight[i].calls
	p.inFlight = slices.Delete(p.inFlight, i, i+1)
	return calls
}

func (p *primary) dropped(id uint64) {
	p.chores.dropped = p.chores.dropped || p.chores.inFlight == id
	p.finishAll(p.land(id), messages.Code_NO_PRIMARY, p.cfg.Name+" is handing over")
}

func (p *primary) progress(m *messages.Progress) {
	p.chores.meta = m.Meta
	for _, result := range m.Results {
		for i, w := range p.land(result.Id) {
			w.since = p.now
			reply := &messages.Reply{Code: result.Codes[i], Result: result.Results[i], Clock: m.Meta.GetClock()}
			p.awaitCopies = append(p.awaitCopies, applied{w, result.Index, reply})
		}
	}
	p.awaitCopies = slices.DeleteFunc(p.awaitCopies, func(a applied) bool {
		a.reply.Copies = 0
		for _, held := range m.Held {
			if held >= a.index {
				a.reply.Copies++
			}
		}
		if a.reply.Copies < p.copiesNeeded(a.Call) {
			return false
		}
		p.finish(a.waiting, a.reply)
		return true
	})
}

// abandon answers every call of a primary that has been deposed. What reached
// the log may yet be committed by its successor.
func (p *primary) abandon() {
	reason := p.cfg.Name + " stopped being primary"
	for _, a := range p.awaitCopies {
		p.finishAll([]waiting{a.waiting}, messages.Code_UNKNOWN_OUTCOME, reason)
	}
	for _, sent := range p.inFlight {
		p.finishAll(sent.calls, messages.Code_UNKNOWN_OUTCOME, reason)
	}
	p.finishAll(p.queue, messages.Code_NO_PRIMARY, reason)
}
