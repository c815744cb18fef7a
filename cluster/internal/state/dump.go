package state

import (
	"errors"
	"io"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Dump is the whole state as of one moment, to be streamed in some format.
type Dump = store.Dump

// Dump captures the state. It copies nothing yet.
func (s *State) Dump() (*Dump, error) { return s.store.Dump() }

// Summary describes a sound dump: its Format, Meta and Checksum, and what it holds.
type Summary struct {
	store.Summary
	Totals
}

// Totals counts what users have in a dump. Bytes counts their keys and values.
type Totals struct{ Trees, Keys, Bytes uint64 }

// count is a store.RowCheck.
func (t *Totals) count(key, row []byte) bool {
	if mode := int(key[0]) - int(spaceFirstMode); mode >= 0 && mode < len(modes) {
		_, suffix, ok := cutName(key[1:])
		found, err := modes[mode].read(suffix, row)
		if found != nil {
			t.Keys++
			t.Bytes += userBytes(found)
		}
		return ok && err == nil
	}
	check := spaces[key[0]]
	return check != nil && check(t, row)
}

// Verify reads a dump to the end of r, and refuses one that is truncated, altered,
// of an unknown format or followed by anything.
func Verify(r io.Reader) (Summary, error) {
	var totals Totals
	summary, err := store.Verify(r, totals.count)
	if err != nil {
		return Summary{}, err
	}
	return Summary{summary, totals}, nil
}

// Staged is a dump that lies beside the state, ready to be installed. It belongs to
// one goroutine at a time.
type Staged struct {
	tables *store.Staged
	totals Totals
}

// Stage checks a dump and writes it to disk, and reads nothing past its trailer.
// The state is not touched, and an error from r or in its bytes does not fail it.
func (s *State) Stage(r io.Reader) (_ *Staged, err error) {
	staged := new(Staged)
	if staged.tables, err = s.store.Stage(r, staged.totals.count); err != nil {
		return nil, err
	}
	return staged, nil
}

// Summary describes the dump that was staged.
func (st *Staged) Summary() Summary { return Summary{st.tables.Summary(), st.totals} }

// Discard frees the disk space. It does nothing after Install or another Discard.
func (st *Staged) Discard() { st.tables.Discard() }

// Install replaces the whole state, atomically and durably, with the staged rows
// and meta. With staged nil there are no rows. It uses staged up. Open cursors
// and dumps go on reading the old state.
//
// The rows make sense only with the dump's own meta, of which the caller may
// change Applied and Membership.
func (s *State) Install(staged *Staged, meta *messages.StateMeta) error {
	if staged == nil {
		return s.store.Install(nil, meta)
	}
	return s.store.Install(staged.tables, meta)
}

// Rebase is Install with the rows that the state already has.
func (s *State) Rebase(meta *messages.StateMeta) error { return s.store.Rebase(meta) }

// Refound is Rebase for a site that has been restored or recovered. Its links become dormant,
// since it may be a rehearsal beside the site that they are for.
func (s *State) Refound(meta *messages.StateMeta) error {
	err := s.store.Write(store.BatchOptions{}, func(batch store.Batch) (*messages.StateMeta, error) {
		links, err := readLinks(batch.Committed)
		for _, link := range links {
			link.Dormant = true
			err = errors.Join(err, batch.SetMessage(linkKey(link.Site), link))
		}
		return s.Meta(), err
	})
	if err != nil {
		return err
	}
	return s.Rebase(meta)
}
