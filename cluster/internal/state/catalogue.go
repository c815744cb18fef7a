package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/messages"
)

// catalogue is every tree's row, kept in memory by the applier.
type catalogue struct {
	trees  map[string]*tree
	listed int
	dirty  []*tree
}

type tree struct {
	name string
	*messages.StoredTree
	// dirty is set if this call of apply has changed the row, and touched if this entry has.
	dirty, touched bool
	// runs are the records that this entry has published, from the position first.
	runs  []*messages.FeedRun
	first uint64
	// journal has a history tree's changes that are in no row yet.
	journal      []*messages.JournalChange
	journalBytes int
}

// stored returns nil for a tree that is nil.
func (t *tree) stored() *messages.StoredTree {
	if t == nil {
		return nil
	}
	return t.StoredTree
}

func (c *catalogue) enter(name string, stored *messages.StoredTree) *tree {
	t := &tree{name: name, StoredTree: stored}
	c.trees[name] = t
	if !stored.Dropped {
		c.listed++
	}
	return t
}

// sorted returns the trees in an order that is the same on every node.
func (c *catalogue) sorted() []*tree {
	return slices.SortedFunc(maps.Values(c.trees), func(a, b *tree) int { return strings.Compare(a.name, b.name) })
}

// touch notes that a tree's row is about to change.
func (a *applier) touch(t *tree) {
	if !t.dirty {
		t.dirty, a.dirty = true, append(a.dirty, t)
	}
	if !t.touched {
		t.touched, a.touched = true, append(a.touched, t)
	}
}

func (a *applier) saveTrees() error {
	for _, t := range a.dirty {
		t.dirty = false
		a.changed.Trees = append(a.changed.Trees, t.name)
		if a.trees[t.name] != t {
			continue // forgetDropped has removed it since.
		}
		if err := a.batch.SetMessage(treeKey(t.name), t.StoredTree); err != nil {
			return err
		}
	}
	clear(a.dirty)
	a.dirty = a.dirty[:0]
	return nil
}

// takesMode reports whether a tree, which may be nil, has a mode or is free to take it.
func (a *applier) takesMode(t *tree, mode messages.Mode) (bool, error) {
	if t == nil || modeShown(t.StoredTree) == mode {
		return true, nil
	}
	if !t.Dropped {
		return false, nil
	}
	empty, err := a.isEmpty(t)
	return empty, err
}

func (a *applier) isEmpty(t *tree) (bool, error) {
	found, err := a.batch.Any(spanOf(t.name, t.Mode, nil, nil))
	return !found && t.Queues == 0, err
}

// findOrMake returns a tree, which is unlisted if it is new, or nil if there are too many.
func (a *applier) findOrMake(name string) *tree {
	if t := a.trees[name]; t != nil || len(a.trees) >= maxTreeRows {
		return t
	}
	name = strings.Clone(name) // It points into the entry.
	t := a.enter(name, &messages.StoredTree{Dropped: true, Head: a.meta.FeedBase, Born: a.meta.Incarnation(), Linked: a.linksCover(name)})
	a.touch(t)
	return t
}

// treeToStoreIn returns a tree that takes the mode, listed, or nil if there are too many.
func (a *applier) treeToStoreIn(name string, mode messages.Mode) *tree {
	t := a.trees[name]
	if t == nil || t.Dropped {
		if a.listed >= maxTrees {
			return nil
		}
		if t = a.findOrMake(name); t == nil {
			return nil
		}
		a.setMode(t, mode)
	}
	a.noteLive(t)
	return t
}

// setMode gives a mode to a tree that takes it.
func (a *applier) setMode(t *tree, mode messages.Mode) {
	if t.Mode == mode {
		return
	}
	a.touch(t)
	t.Mode = mode
	// A frame has one mode, so a shipper must not read on across the change.
	if t.Linked && (len(t.Feed) > 0 || len(t.runs) > 0) {
		t.breakFeed()
	}
}

// noteLive lists a tree, and cancels any drop, because a live key is being stored.
func (a *applier) noteLive(t *tree) {
	if t.Dropped || t.Dropping {
		a.touch(t)
		a.setDropped(t, false)
	}
}

func (a *applier) setDropped(t *tree, dropped bool) {
	if t.Dropped && !dropped {
		a.listed++
	} else if dropped && !t.Dropped {
		a.listed--
	}
	t.Dropped, t.Dropping = dropped, false
}

// forgetDropped removes the rows of dropped trees, once there are many.
func (a *applier) forgetDropped() error {
	if len(a.trees)-a.listed < maxDroppedTrees {
		return nil
	}
	for _, t := range a.sorted() {
		// A history tree's revision must outlast it.
		if !t.Dropped || t.Linked || t.touched || t.Queues > 0 || t.History != nil {
			continue
		}
		// A later tree of the same name must not use this one's positions again.
		a.meta.FeedBase = max(a.meta.FeedBase, t.Head)
		delete(a.trees, t.name)
		if err := a.batch.Delete(treeKey(t.name)); err != nil {
			return err
		}
	}
	return nil
}

func countTree(totals *Totals, row []byte) bool {
	var stored messages.StoredTree
	err := stored.UnmarshalVTUnsafe(row)
	if !stored.Dropped {
		totals.Trees++
	}
	totals.Keys, totals.Bytes = totals.Keys+stored.History.GetKeys(), totals.Bytes+stored.History.GetBytes()
	return err == nil
}
