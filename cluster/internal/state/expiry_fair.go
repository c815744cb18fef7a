package state

import (
	"bytes"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// From level 2, a round of expiry has two parts. The front goes through all that has come due,
// and expires a few keys of each tree. It passes over the rest of a tree that has more, which
// becomes a backlog. The backlogs then share the round's budget, which grows with the writes.

// expiryCost is the work of expiring a key, in bytes.
func expiryCost(l listing, valueBytes int) int {
	return expiryRowCost + len(l.row) + valueBytes/readDiscount
}

func (a *applier) expiryProgress() *messages.ExpiryProgress {
	if a.meta.Expiry == nil {
		if a.meta.Expiry = new(messages.ExpiryProgress); a.meta.NextExpiry != 0 {
			a.meta.Expiry.Front = listingsFrom(a.meta.NextExpiry)
		}
	}
	return a.meta.Expiry
}

// addToBacklog reports whether the listing's tree has a backlog, which then covers it.
func addToBacklog(progress *messages.ExpiryProgress, l listing) bool {
	i := slices.IndexFunc(progress.Backlogs, func(b *messages.ExpiryBacklog) bool { return b.Tree == l.tree })
	if i < 0 {
		return false
	}
	b := progress.Backlogs[i]
	if b.Through = max(b.Through, l.deadline); bytes.Compare(l.row, b.From) < 0 {
		b.From = bytes.Clone(l.row)
	}
	return true
}

// noteListing makes sure that a round will find a new listing. The tree must have been touched.
func (a *applier) noteListing(t *tree, l listing, valueBytes int) {
	progress, now := a.expiryProgress(), a.entry.Stamp
	if l.deadline > now+nearNanos {
		t.FarDeadline = max(t.FarDeadline, l.deadline)
	}
	if next := a.meta.NextExpiry; next != 0 && next <= now {
		progress.Credit = min(progress.Credit+2*uint64(expiryCost(l, valueBytes)), maxExpiryCredit)
	}
	// A linked site may send what is long overdue, which must not pull the front back over a backlog.
	if l.deadline <= now && addToBacklog(progress, l) {
		return
	}
	if len(progress.Front) == 0 || bytes.Compare(l.row, progress.Front) < 0 {
		progress.Front = listingsFrom(l.deadline)
	}
}

func (a *applier) expireFairly() error {
	progress := a.expiryProgress()
	share := maxExpiryBytes + int(progress.Credit)
	progress.Credit = 0
	if err := a.advanceFront(progress, share); err != nil {
		return err
	}
	for i, backlog := range progress.Backlogs {
		spent, err := a.workOff(backlog, max(1, share/(len(progress.Backlogs)-i)), maxPassedListings/len(progress.Backlogs))
		if err != nil {
			return err
		}
		share -= spent
	}
	progress.Backlogs = slices.DeleteFunc(progress.Backlogs, func(b *messages.ExpiryBacklog) bool { return b.From == nil })

	if a.meta.NextExpiry = 0; len(progress.Front) > 0 {
		a.meta.NextExpiry = deadlineOf(progress.Front)
	}
	for _, backlog := range progress.Backlogs {
		if next := deadlineOf(backlog.From); a.meta.NextExpiry == 0 || next < a.meta.NextExpiry {
			a.meta.NextExpiry = next
		}
	}
	return nil
}

func (a *applier) advanceFront(progress *messages.ExpiryProgress, share int) error {
	now, from := a.entry.Stamp, progress.Front
	if len(from) == 0 || deadlineOf(from) > now {
		return nil
	}
	// Unlisted deadlines may lie between now and the next live one, and Pebble takes a step for each.
	horizon := listingsFrom(now + lookAheadNanos)
	limit := horizon
	if now >= progress.LookedAhead+lookFarEveryNanos {
		limit = nil
	}
	progress.Front = limit
	spent, passed := map[string]int{}, 0
	err := a.eachListing(from, limit, func(l listing) (bool, error) {
		if passed++; l.deadline > now || share <= 0 || passed > maxPassedListings {
			// The round may have listed an earlier one.
			if progress.Front == nil || bytes.Compare(l.row, progress.Front) < 0 {
				progress.Front = l.row
			}
			return false, nil
		}
		if addToBacklog(progress, l) {
			return true, nil
		}
		if spent[l.tree] >= frontExpiryBytes && len(progress.Backlogs) < maxExpiryBacklogs {
			progress.Backlogs = append(progress.Backlogs, &messages.ExpiryBacklog{Tree: l.tree, From: l.row, Through: l.deadline})
			return true, nil
		}
		valueBytes, err := a.expireListed(l)
		spent[l.tree], share = spent[l.tree]+expiryCost(l, valueBytes), share-expiryCost(l, valueBytes)
		return true, err
	})
	if limit == nil && (progress.Front == nil || bytes.Compare(progress.Front, horizon) >= 0) {
		progress.LookedAhead = now
	}
	return err
}

// workOff leaves From nil if nothing is left of the backlog.
func (a *applier) workOff(backlog *messages.ExpiryBacklog, share, mayPass int) (spent int, err error) {
	from, passed := backlog.From, 0
	backlog.From = nil
	err = a.eachListing(from, listingsFrom(backlog.Through+1), func(l listing) (bool, error) {
		if l.deadline > a.entry.Stamp || spent >= share || passed > mayPass {
			backlog.From = l.row
			return false, nil
		}
		if l.tree != backlog.Tree {
			passed++
			return true, nil
		}
		valueBytes, err := a.expireListed(l)
		spent += expiryCost(l, valueBytes)
		return true, err
	})
	return spent, err
}
