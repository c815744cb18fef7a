package actors

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// RecoveredLog is a log that has been opened.
type RecoveredLog interface {
	// Recovered returns what the log held when it was opened, as election.Stored has it.
	Recovered() (hard *messages.HardState, base *messages.EntryID, termStarts []*messages.EntryID, last uint64)
}

// Log is the replicated log on disk.
type Log interface {
	election.LogReader
	RecoveredLog
	// Append writes and syncs, as messages.LogWrite describes.
	Append(restartAfter *messages.EntryID, entries []*messages.Entry, hard *messages.HardState) error
	// Trim may drop the entries through an index.
	Trim(through uint64) error
	// Usage returns the log's size, and how far to trim it to be within its bound.
	Usage() (bytes int64, excess uint64)
	// DiskLow reports whether the free space is below the reserve.
	DiskLow() bool
}

// State is what applying the log has built.
type State interface {
	Meta() *messages.StateMeta
	// Apply is deterministic, atomic and unsynced.
	Apply(entries []*messages.Entry, membership *messages.Membership) ([]*messages.ProposalResult, error)
	// ChangedForLinks returns what the last Apply changed, or nil if no link cares.
	ChangedForLinks() *messages.Changed
	// StartSync begins to make what is applied durable, and Durable says how far that has got.
	StartSync() error
	Durable() uint64
	// InstallStage replaces the state with a staged snapshot, or with no rows for stage 0.
	InstallStage(stage uint64, meta *messages.StateMeta) error
	DiscardStage(stage uint64)
}

// reactive completes a machine that acts only on messages.
type reactive struct{ out rules.Outbox }

func (r *reactive) Flush(time.Time) []rules.Effect { return r.out.Take() }

func (*reactive) Deadline() time.Time { return time.Time{} }

// must takes a disk's error to the supervisor, which stops the node.
func must(doing string, err error) {
	if err != nil {
		panic(diskError{fmt.Errorf("%s: %w", doing, err)})
	}
}

// diskError tells an operating failure from a bug, which is reported with its stack.
type diskError struct{ error }

// logWriter does the syncs that the election actor must never wait for.
type logWriter struct {
	reactive
	log Log
}

func (w *logWriter) Step(_ time.Time, message proto.Message) {
	switch m := message.(type) {
	case *messages.LogWrite:
		must("write the log", w.log.Append(m.RestartAfter, m.Entries, m.Hard))
		synced := &messages.LogSynced{DiskLow: w.log.DiskLow()}
		synced.Bytes, synced.Excess = w.log.Usage()
		w.out.Tell(rules.Election, synced)
	case *messages.TrimLog:
		must("trim the log", w.log.Trim(m.Through))
	}
}

// applier is the only writer of the state.
type applier struct {
	reactive
	state State
	// syncing is how far the last sync that was begun will reach.
	syncing uint64
}

func (a *applier) Step(_ time.Time, message proto.Message) {
	switch m := message.(type) {
	case *messages.Apply:
		if applied, first := a.state.Meta().GetApplied().GetIndex(), m.Entries[0].Index; first != applied+1 {
			panic(fmt.Sprintf("entry %d follows entry %d", first, applied))
		}
		results, err := a.state.Apply(m.Entries, m.Membership)
		must("apply the log", err)
		if changed := a.state.ChangedForLinks(); changed != nil {
			a.out.Tell(rules.Links, changed)
		}
		a.out.Tell(rules.Election, &messages.Applied{Meta: a.state.Meta(), Results: results})
	case *messages.Install:
		must("install a snapshot", a.state.InstallStage(m.Stage, m.Meta))
		a.out.Tell(rules.Election, &messages.Applied{Meta: a.state.Meta()})
	case *messages.DiscardStage:
		a.state.DiscardStage(m.Stage)
	case *messages.SyncState:
		if durable := a.state.Durable(); durable < m.Through && durable >= a.syncing {
			a.syncing = a.state.Meta().GetApplied().GetIndex()
			must("sync the state", a.state.StartSync())
		}
		a.out.Tell(rules.Election, &messages.StateSynced{Through: a.state.Durable()})
	}
}
