package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// A touch gives a put a new deadline, and leaves it its timestamp. Whatever ends that put
// therefore beats the touch, at every site and in any order.

func (a *applier) checkTouches(write *messages.Write) (*messages.WriteException, error) {
	touchedBytes := 0
	for i, op := range write.Ops {
		if op.Kind != messages.Op_TOUCH {
			continue
		}
		name, _ := write.TreeOf(op)
		_, err := a.inspectValue(name, op.Key, func(value []byte) { touchedBytes += len(value) })
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(a.meta.OldSites, func(site string) bool { return a.covers(site, name) }):
			return refusal(messages.Code_NEEDS_UPGRADE, i), nil
		case touchedBytes > maxTouchedBytes:
			return refusal(messages.Code_TOO_LARGE, i), nil
		case a.rewrittenBytes > maxRewrittenBytes:
			return refusal(messages.Code_OVERLOADED, i), nil
		}
	}
	return nil, nil
}

func (a *applier) touchValue(g *group, op *messages.Op) error {
	return a.storeTouch(g, op.Key, a.meta.Clock, a.entry.Stamp+op.Ttl)
}

// rewriteValue changes a live key's row, but not its value.
func (a *applier) rewriteValue(t *tree, key []byte, change func(*messages.StoredValue)) (*messages.StoredValue, error) {
	var value []byte
	stored, err := a.inspectValue(t.name, key, func(held []byte) { value = bytes.Clone(held) })
	if err != nil {
		return nil, err
	}
	stored.Value, a.rewrittenBytes = value, a.rewrittenBytes+len(value)
	change(stored)
	return stored, a.batch.SetMessage(a.key, stored)
}

func (a *applier) storeTouch(g *group, key []byte, touched, deadline uint64) error {
	t := g.tree
	var before uint64
	stored, err := a.rewriteValue(t, key, func(stored *messages.StoredValue) {
		before, stored.Touched, stored.Deadline = stored.Deadline, touched, deadline
	})
	if err != nil {
		return err
	}
	r := &messages.Record{
		Kind: messages.Record_TOUCH, Key: key, Time: stored.Time, Origin: stored.Writer,
		Touched: touched, Deadline: deadline, ValueBytes: uint32(len(stored.Value)),
	}
	// A touch from a linked site raises the format too, since release 1 could not read it in the feed.
	a.meta.Format = max(a.meta.Format, 2)
	if err := cmp.Or(a.unlist(t, key, before), a.publish(g, r)); err != nil {
		return err
	}
	return a.scheduleExpiry(t, key, deadline, len(stored.Value))
}

// mergeSamePut takes in a record about the put that a live key holds, and reports whether
// that has settled it.
func (a *applier) mergeSamePut(g *group, stored *messages.StoredValue, r *messages.Record) (settled bool, err error) {
	if r.Kind == messages.Record_PUT || r.Kind == messages.Record_TOUCH {
		if r.Touched != 0 && !stored.Doomed && cmp.Or(cmp.Compare(r.Touched, stored.Touched), cmp.Compare(r.Deadline, stored.Deadline)) > 0 {
			err = a.storeTouch(g, r.Key, r.Touched, r.Deadline)
		}
		return true, err
	}
	// A put that nobody has touched ends by its own site's clock alone. It must not be
	// touched meanwhile, though, since the other site will never have it again.
	isOwn := stored.Writer == a.meta.Incarnation() && stored.Touched == 0 && r.Touched == 0 && !a.isReceived(g.tree.name)
	if r.Kind != messages.Record_EXPIRE || !isOwn || stored.Deadline <= a.entry.Stamp {
		return false, nil
	}
	_, err = a.rewriteValue(g.tree, r.Key, func(stored *messages.StoredValue) { stored.Doomed = true })
	return true, err
}

// notePeerLevel records whether a linked site could take a touch.
func (a *applier) notePeerLevel(site string, level uint32) {
	a.meta.OldSites = slices.DeleteFunc(a.meta.OldSites, func(old string) bool { return old == site })
	if i, linked := a.findLink(site); linked && level == messages.FirstLevel {
		a.meta.OldSites = append(a.meta.OldSites, a.links[i].Site)
	}
}
