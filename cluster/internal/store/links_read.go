package store

import (
	"bytes"

	"github.com/heliograph-kv/heliograph/messages"
)

// Links returns the site's links, by site.
func (s *Store) Links() (links []*messages.LinkSettings, err error) {
	err = s.use(func() (err error) {
		links, err = readLinks(s.db)
		return err
	})
	return links, err
}

// Dictionaries returns the trained dictionaries, by id.
func (s *Store) Dictionaries() (all []*messages.StoredDictionary, err error) {
	err = s.use(func() error {
		return readAll(s.db, spaceDictionaries, func(_ string, d *messages.StoredDictionary) { all = append(all, d) })
	})
	return all, err
}

// TreeState returns a tree as its link with a site sees it, all as of one moment.
// Whether it is empty takes a search, which is made only if asked for.
func (s *Store) TreeState(name, site string, withEmpty bool) (state *messages.TreeState, err error) {
	err = s.view(func(meta *messages.StateMeta) error {
		t, err := s.readTree(name)
		state = &messages.TreeState{
			Incarnation: meta.Incarnation(), Inherited: t.Born != meta.Incarnation(), Mode: t.Mode,
			Pairing: pairingOf(t, site), Head: t.Head, HeadTime: t.HeadTime,
		}
		if t.Graves > 0 && t.OldestGrave > markedBy(t, site, state.Incarnation) {
			state.WaitingTombstones = t.Graves
		}
		if err != nil || !withEmpty {
			return err
		}
		found, err := hasRows(s.db, spanOf(name, t.Mode, nil, nil))
		state.Empty = !found
		return err
	})
	return state, err
}

// SeedPage returns the records of the rows after one, tombstones included, until
// they hold maxBytes, and the last of those rows. There are none at the end.
// Pages need no common moment: the feed brings whatever changes meanwhile.
func (s *Store) SeedPage(name string, mode messages.Mode, afterRow []byte, maxBytes int) (records []*messages.Record, lastRow []byte, err error) {
	err = s.use(func() error {
		incarnation := s.Meta().Incarnation()
		return eachRow(s.db, spanOf(name, mode, nil, nil).after(afterRow), func(suffix, row []byte) (bool, error) {
			lastRow, maxBytes = bytes.Clone(suffix), maxBytes-len(suffix)-len(row)
			found, err := recordsOf(mode, lastRow, bytes.Clone(row), incarnation, true)
			records = append(records, found...)
			return maxBytes > 0, malformedRow(err)
		})
	})
	return records, lastRow, err
}
