package raftlog

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/messages"
)

// model is what a log should hold.
type model struct {
	hard    *messages.HardState
	base    entryID // Only a reset moves it.
	entries []*messages.Entry
	trimmed uint64 // Entries up to here may be gone.
}

func (m model) last() uint64 { return m.base.index + uint64(len(m.entries)) }

// differsFrom compares the model with a log that has just been opened.
func (m model) differsFrom(l *Log) error {
	hard, base, termStarts, last := l.Recovered()
	if !sameHardState(hard, m.hard) || last != m.last() || base.Index < m.base.index || base.Index > m.trimmed {
		return fmt.Errorf("log has {%v} and (%d, %d], want {%v} and (%d..%d, %d]",
			hard, base.Index, last, m.hard, m.base.index, m.trimmed, m.last())
	}
	baseTerm := m.base.term
	if base.Index > m.base.index {
		baseTerm = m.entries[base.Index-m.base.index-1].Term
	}
	var wantStarts []*messages.EntryID
	for _, e := range m.entries[base.Index-m.base.index:] {
		if n := len(wantStarts); n == 0 || wantStarts[n-1].Term != e.Term {
			wantStarts = append(wantStarts, &messages.EntryID{Index: e.Index, Term: e.Term})
		}
	}
	if base.Term != baseTerm || !sameMessages(termStarts, wantStarts) {
		return fmt.Errorf("base {%v} and terms %v, want term %d and %v", base, termStarts, baseTerm, wantStarts)
	}
	return m.entriesDiffer(l, base.Index)
}

func (m model) entriesDiffer(l *Log, after uint64) error {
	if after == m.last() {
		return nil
	}
	got, err := l.Read(after+1, m.last()+1, math.MaxUint64)
	if err == nil && !sameMessages(got, m.entries[after-m.base.index:]) {
		return fmt.Errorf("entries (%d, %d] differ", after, m.last())
	}
	return err
}

func sameMessages[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(x, y M) bool { return proto.Equal(x, y) })
}

// driver does random things to a log. While one is under way, a crash may leave
// the log as either before or after.
type driver struct {
	rng           *rand.Rand
	fs            vfs.FS
	log           *Log
	before, after model
}

const driverLogBytes = 64 << 10

func newDriver(seed uint64, fs vfs.FS) *driver {
	empty := model{hard: new(messages.HardState)}
	return &driver{rng: rand.New(rand.NewPCG(seed, 1)), fs: fs, before: empty, after: empty}
}

func (d *driver) step() (err error) {
	m := d.before
	uncommitted := m.last() - m.trimmed
	switch choice := d.rng.IntN(100); {
	case d.log == nil:
		d.log, err = Open(d.fs, "log", driverLogBytes)
	case choice < 6:
		err, d.log = d.log.Close(), nil
	case choice < 9:
		reset := entryID{d.rng.Uint64N(m.last() + 20), m.hard.Term}
		d.after = model{hard: m.hard, base: reset, trimmed: reset.index}
		err = d.append(reset.message(), reset.index, 1)
	case choice < 22:
		d.after.trimmed += d.rng.Uint64N(uncommitted + 1)
		err = d.log.Trim(d.after.trimmed)
	case choice < 32:
		err = d.append(nil, m.last()-d.rng.Uint64N(uncommitted+1), 1)
	case choice < 42:
		err = d.log.Append(nil, nil, m.hard)
	default:
		err = d.append(nil, m.last(), d.rng.Uint64N(8)/7)
	}
	if err == nil {
		d.before = d.after
	}
	return err
}

func (d *driver) append(reset *messages.EntryID, after, termStep uint64) error {
	m := &d.after
	m.hard = &messages.HardState{Term: m.hard.Term + termStep, Vote: d.rng.Uint64(), Commit: m.trimmed}
	var entries []*messages.Entry
	for i := range d.rng.Uint64N(5) {
		data := make([]byte, d.rng.IntN(1<<d.rng.IntN(14)))
		for j := range data {
			data[j] = byte(d.rng.Uint32())
		}
		entries = append(entries, &messages.Entry{Index: after + 1 + i, Term: m.hard.Term, ChangesMembership: i == 3, Data: data})
	}
	if len(entries) > 0 {
		m.entries = slices.Concat(m.entries[:after-m.base.index], entries)
	}
	return d.log.Append(reset, entries, m.hard)
}

func (d *driver) checkRecovery(t *testing.T, remains vfs.FS) {
	t.Helper()
	l, err := Open(remains, "log", driverLogBytes)
	check(t, err)
	defer l.Close()
	if before, after := d.before.differsFrom(l), d.after.differsFrom(l); before != nil && after != nil {
		t.Fatalf("neither as before (%v) nor as after (%v)", before, after)
	}
}

func newSeed(t *testing.T) uint64 {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return seed
}

func TestPowerLossAtEveryWrite(t *testing.T) {
	seed := newSeed(t)
	fs := crashfs.New(seed)
	d := newDriver(seed, fs)
	fs.Observe(func(remains *vfs.MemFS) { d.checkRecovery(t, remains) })
	for range 400 {
		check(t, d.step())
		d.checkRecovery(t, fs.Crash(0))
		if d.log != nil {
			check(t, d.after.entriesDiffer(d.log, d.after.trimmed))
		}
	}
}

func TestDiskErrorAtEveryOperation(t *testing.T) {
	seed := newSeed(t)
	for failAt := range 300 {
		disk, operations := vfs.NewMem(), 0
		d := newDriver(seed, errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
			if operations++; operations == failAt+1 {
				return syscall.EIO
			}
			return nil
		})))
		var err error
		for err == nil && operations <= failAt {
			err = d.step()
		}
		if !errors.Is(err, syscall.EIO) {
			t.Fatalf("operation %d failed, and the log returned %v", failAt, err)
		}
		if d.log != nil {
			if err := d.log.Append(nil, nil, d.after.hard); !errors.Is(err, syscall.EIO) {
				t.Fatalf("after operation %d failed, Append returned %v", failAt, err)
			}
			check(t, d.log.Close())
		}
		d.checkRecovery(t, disk)
	}
}
