package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A conflict's row is named for the write that won and the site that lost. So a site's many writes
// of one key during a cut are one conflict, which has the last of them.

const conflictListing, conflictRow byte = 1, 2

var conflictsKey = []byte{spaceConflicts, 0}

func conflictListingKey(id uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{spaceConflicts, conflictListing}, id)
}

func conflictKey(c *messages.Conflict) []byte {
	key := binary.BigEndian.AppendUint64(appendName([]byte{spaceConflicts, conflictRow}, c.Tree), c.Won.Time)
	return append(binary.BigEndian.AppendUint64(key, c.Lost.Writer), c.Key...)
}

func readConflicts(rows store.Reader) (*messages.StoredConflicts, error) {
	all := new(messages.StoredConflicts)
	_, err := rows.Get(conflictsKey, all.UnmarshalVT)
	return all, err
}

func readConflictListing(rows store.Reader, id uint64) (*messages.StoredConflictListing, error) {
	listing := new(messages.StoredConflictListing)
	if found, err := rows.Get(conflictListingKey(id), listing.UnmarshalVT); !found || len(listing.Row) < 2 {
		return nil, cmp.Or(err, store.Malformed(errors.New("a conflict is not listed")))
	}
	return listing, nil
}

// siteOf names the site of another's write.
func (a *applier) siteOf(t *tree, origin uint64) string {
	for _, p := range t.Pairings {
		if p.PeerIncarnation == origin {
			return p.Site
		}
	}
	return "beyond " + a.arrival.pairing.Site
}

// keepConflict comes before an arriving record is merged.
func (a *applier) keepConflict(t *tree, stored *messages.StoredValue, r *messages.Record, arrivalWins bool) (err error) {
	c := &messages.Conflict{
		Tree: t.name, Key: r.Key, Found: a.entry.Stamp, LostValue: r.Value,
		Won:  &messages.ConflictingWrite{Site: a.meta.Membership.GetSite(), Time: stored.Time, Writer: stored.Writer, Deleted: stored.Buried != 0 && !stored.Expired},
		Lost: &messages.ConflictingWrite{Site: a.siteOf(t, r.Origin), Time: r.Time, Writer: r.Origin, Deleted: r.Kind == messages.Record_DELETE},
	}
	if arrivalWins {
		c.Won, c.Lost, c.LostValue = c.Lost, c.Won, nil
		// A few small records can beat many large values.
		if c.ValueOmitted = !c.Lost.Deleted && a.rewrittenBytes > maxRewrittenBytes; !c.ValueOmitted {
			_, err = a.inspectValue(t.name, r.Key, func(value []byte) { c.LostValue = bytes.Clone(value) })
			a.rewrittenBytes += len(c.LostValue)
		}
	}
	all, allErr := readConflicts(a.batch.Reader)
	key, earlier := conflictKey(c), new(messages.Conflict)
	replaces, earlierErr := a.batch.Get(key, func(row []byte) error {
		all.Bytes -= uint64(len(key) + len(row))
		return earlier.UnmarshalVT(row)
	})
	if err := errors.Join(err, allErr, earlierErr); err != nil {
		return err
	}
	if c.Id = earlier.Id; replaces {
		c.Found = earlier.Found
	} else {
		all.Last, a.arrival.pairing.Conflicts = all.Last+1, a.arrival.pairing.Conflicts+1
		c.Id = all.Last
	}
	listing := &messages.StoredConflictListing{Row: key, Found: c.Found, Bytes: uint64(len(key) + c.SizeVT())}
	all.Bytes += listing.Bytes
	return errors.Join(a.batch.SetMessage(key, c), a.batch.SetMessage(conflictListingKey(c.Id), listing), a.trimConflicts(all, 0))
}

// trimConflicts drops the oldest until the rest are within bounds, and then up to so many more that are of age.
func (a *applier) trimConflicts(all *messages.StoredConflicts, aged int) error {
	for ; all.Dropped < all.Last; all.Dropped, aged = all.Dropped+1, aged-1 {
		oldest, err := readConflictListing(a.batch.Reader, all.Dropped+1)
		if err != nil {
			return err
		}
		if all.Last-all.Dropped <= maxConflicts && all.Bytes <= maxConflictBytes && (aged <= 0 || !a.ofAge(oldest.Found)) {
			a.meta.OldestCollectable = min(cmp.Or(a.meta.OldestCollectable, oldest.Found), oldest.Found)
			break
		}
		all.Bytes -= oldest.Bytes
		if err := errors.Join(a.batch.Delete(oldest.Row), a.batch.Delete(conflictListingKey(all.Dropped+1))); err != nil {
			return err
		}
	}
	return a.batch.SetMessage(conflictsKey, all)
}

func (a *applier) collectConflicts() error {
	all, err := readConflicts(a.batch.Reader)
	if err != nil || all.Dropped == all.Last {
		return err
	}
	return a.trimConflicts(all, maxCollectRows)
}

// findConflicts ends a page once it holds a batch's worth.
func findConflicts(rows store.Reader, query *messages.ConflictQuery) (page []*messages.Conflict, err error) {
	all, err := readConflicts(rows)
	fits := func(globs []string, tree string) bool { return len(globs) == 0 || messages.MatchesAny(globs, tree) }
	// A Before of 0 wraps round, and so bounds nothing.
	for id, size := min(all.Last, query.Before-1), uint64(0); id > all.Dropped && len(page) < int(query.Limit) && size < model.MaxBatchBytes && err == nil; id-- {
		var listing *messages.StoredConflictListing
		if listing, err = readConflictListing(rows, id); err != nil {
			break
		}
		if tree, _, _ := cutName(listing.Row[2:]); fits(query.Trees, tree) && fits(query.Within, tree) {
			page, size = append(page, new(messages.Conflict)), size+listing.Bytes
			_, err = rows.Get(listing.Row, page[len(page)-1].UnmarshalVT)
		}
	}
	return page, err
}
