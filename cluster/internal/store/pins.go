package store

import (
	"errors"
	"log/slog"
	"sync"
)

const (
	// minPinBytes is the least that the default bound comes to, and crampedPinBytes the
	// most that any does while the disk is short of space.
	minPinBytes, crampedPinBytes = 256 << 20, 16 << 20
)

// ErrPinned ends a snapshot or a dump that keeps too much on the disk.
var ErrPinned = errors.New("the reader was so slow that it kept too much old data on the disk; read faster, or raise --pin-size")

// pins are the open snapshots. Each keeps all the files that there were when it was made.
type pins struct {
	// boundBytes is [Options.PinBytes].
	boundBytes uint64

	mu   sync.Mutex
	open map[*Snapshot]pin
	// now is the latest measure.
	now pin
	// pinnedBytes is what was pinned then.
	pinnedBytes uint64
}

// pin is how things stood when a snapshot was made.
type pin struct {
	// grownBytes sums every rise in what is pinned. A snapshot is to blame for none before it.
	grownBytes uint64
	stateBytes uint64
	exempt     bool
}

func (p *pins) add(s *Snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[s] = p.now
}

func (p *pins) exempt(s *Snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[s] = pin{exempt: true}
}

func (p *pins) remove(s *Snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, s)
}

// enforce ends the snapshots in whose time more than the bound has been pinned, if that much still is.
func (p *pins) enforce(space Space, cramped bool, logger *slog.Logger) (err error) {
	for _, s := range p.overdue(space, cramped) {
		// One that is being read is ended the next time.
		if s.mu.TryLock() {
			err = errors.Join(err, s.release(ErrPinned))
			s.mu.Unlock()
			logger.Warn("ended a slow scan, watch or backup that kept old data on the disk", "pinned_bytes", space.Pinned)
		}
	}
	return err
}

func (p *pins) overdue(space Space, cramped bool) (found []*Snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.grownBytes += space.Pinned - min(space.Pinned, p.pinnedBytes)
	p.now.stateBytes, p.pinnedBytes = space.Total-min(space.Total, space.Pinned), space.Pinned
	for s, then := range p.open {
		bound := p.boundBytes
		if bound == 0 {
			// A lone reader pins no more than the state that it began with, so it may take its time.
			bound = max(minPinBytes, then.stateBytes+then.stateBytes/4)
		}
		if cramped {
			bound = min(bound, crampedPinBytes)
		}
		if !then.exempt && min(space.Pinned, p.now.grownBytes-then.grownBytes) > bound {
			found = append(found, s)
		}
	}
	return found
}
