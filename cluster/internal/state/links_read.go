package state

import (
	"bytes"
	"errors"

	"github.com/heliograph-kv/heliograph/actors/oneway"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Links returns the site's links, by site.
func (s *State) Links() (links []*messages.LinkSettings, err error) {
	err = s.store.Read(func(v store.View) (err error) {
		links, err = readLinks(v.Reader)
		return err
	})
	return links, err
}

// Dictionaries returns the trained dictionaries, by id.
func (s *State) Dictionaries() (all []*messages.StoredDictionary, err error) {
	err = s.store.Read(func(v store.View) error {
		return readAll(v.Reader, spaceDictionaries, func(_ string, d *messages.StoredDictionary) { all = append(all, d) })
	})
	return all, err
}

// TreeState returns a tree as its link with a site sees it, all as of one moment.
// Whether it is empty, and its flow, take a search, which is made only if asked for.
func (s *State) TreeState(name, site string, withEmpty bool) (state *messages.TreeState, err error) {
	err = s.readHeld(func(v store.View, meta *messages.StateMeta) error {
		t, err := s.readTree(v, name)
		state = &messages.TreeState{
			Incarnation: meta.Incarnation(), Inherited: t.Born != meta.Incarnation(), Mode: t.Mode,
			Pairing: pairingOf(t, site), Head: t.Head, HeadTime: t.HeadTime, IsHistory: isHistory(t),
		}
		if t.Stamped == t.Head {
			state.HeadStamp = t.Stamp
		}
		state.Heard = latestHeard(t, state.Pairing.GetPeerIncarnation(), meta.Clock)
		if t.Graves > 0 && t.OldestGrave > markedBy(t, site, state.Incarnation) {
			state.WaitingTombstones = t.Graves
		}
		if err != nil || !withEmpty {
			return err
		}
		found, err := v.Any(spanOf(name, t.Mode, nil, nil))
		links, linksErr := readLinks(v.Reader)
		state.Empty = !found
		for _, link := range links {
			if link.Site == site {
				state.Flow, state.Turned = oneway.FlowOf(link, name)
			}
		}
		if len(oneway.Sources(links, name)) > 1 {
			state.Flow = messages.Flow_FLOW_CLASHES
		}
		return errors.Join(err, linksErr)
	})
	return state, err
}

// SeedPage returns the records of the rows after one, tombstones included, until
// they hold maxBytes, and the last of those rows. There are none at the end.
// Pages need no common moment: the feed brings whatever changes meanwhile.
func (s *State) SeedPage(name string, mode messages.Mode, afterRow []byte, maxBytes int) (records []*messages.Record, lastRow []byte, err error) {
	err = s.store.Read(func(v store.View) error {
		incarnation := s.Meta().Incarnation()
		return v.Each(spanOf(name, mode, nil, nil).After(afterRow), func(suffix, row []byte) (bool, error) {
			lastRow, maxBytes = bytes.Clone(suffix), maxBytes-len(suffix)-len(row)
			found, err := modeOf(mode).records(lastRow, bytes.Clone(row), incarnation, true)
			records = append(records, found...)
			return maxBytes > 0, store.Malformed(err)
		})
	})
	return records, lastRow, err
}
