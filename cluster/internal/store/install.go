package store

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// Install replaces the whole state, atomically and durably, with the staged rows
// and meta. With staged nil there are no rows. It uses staged up. Open snapshots
// and dumps go on reading the old state.
//
// The rows make sense only with the dump's own meta, of which the caller may
// change Applied and Membership.
func (s *Store) Install(staged *Staged, meta *messages.StateMeta) (err error) {
	if staged == nil {
		if staged, err = s.newStaged(); err != nil {
			return err
		}
	}
	if staged.spent || staged.store != s {
		return errors.New("the staged dump has been used, or is another store's")
	}
	staged.spent = true
	row, err := installedMeta(meta).MarshalVT()
	if err != nil {
		return err
	}
	return s.writeOrGiveUp(func() error {
		if err := staged.add([]*messages.DumpRow{{Key: metaKey(), Value: row}}); err != nil {
			return errors.Join(err, staged.endTable())
		}
		if err := staged.endTable(); err != nil {
			return err
		}
		if err := s.suspendFloor(true); err != nil {
			return err
		}
		// The ingestion would flush too, but would wait for ever if that failed.
		if err := s.flush(); err != nil {
			return err
		}
		everything := pebble.KeyRange{Start: metaKey(), End: endKey()}
		s.replaceMu.Lock()
		defer s.replaceMu.Unlock()
		s.commitMu.Lock()
		defer s.commitMu.Unlock()
		s.gaps.forget()
		if _, err := s.db.IngestAndExcise(context.Background(), staged.tables, nil, nil, everything); err != nil {
			return err
		}
		// A dump has all its rows in itself.
		if err := errors.Join(s.feedFiles.keepOnly(0, 0), s.load()); err != nil {
			return err
		}
		return s.fs.RemoveAll(staged.dir)
	})
}

// Rebase is Install with the rows that the state already has.
func (s *Store) Rebase(meta *messages.StateMeta) error {
	row, err := installedMeta(meta).MarshalVT()
	if err != nil {
		return err
	}
	return s.writeOrGiveUp(func() error {
		if err := s.suspendFloor(true); err != nil {
			return err
		}
		s.commitMu.Lock()
		defer s.commitMu.Unlock()
		if err := s.db.Set(metaKey(), row, pebble.NoSync); err != nil {
			return err
		}
		if err := s.flush(); err != nil {
			return err
		}
		return s.load()
	})
}

func installedMeta(meta *messages.StateMeta) *messages.StateMeta {
	meta = proto.CloneOf(meta)
	meta.Installed = meta.Applied.GetIndex()
	return meta
}
