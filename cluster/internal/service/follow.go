package service

import (
	"context"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// CopiesOfAPage wait for a client: the page itself, and its encoding.
const CopiesOfAPage = 2

// Following is a caller's watch on a history tree, in which the caller reads the changes that it
// wants at its own pace. It reads the node's own copy, and takes one of the node's slots for watches.
type Following struct {
	model.Follower
	// Ended is closed once the node's copy is no longer served.
	Ended <-chan struct{}

	caller *Caller
	tree   string
}

// Follow returns a following, which must be closed.
func (c *Caller) Follow(tree string) (*Following, error) {
	if err := c.AdmitTo(Read, tree); err != nil {
		return nil, err
	}
	if err := c.service.budgets.takeWatch(); err != nil {
		return nil, err
	}
	follower, ended, err := c.service.config.Node.Follow(tree)
	if err != nil {
		c.service.budgets.watches.giveBack()
		return nil, nodeError(err)
	}
	return &Following{Follower: follower, Ended: ended, caller: c, tree: tree}, nil
}

// Changes returns a page, which the caller holds as its reply. It fails once the caller's token is revoked.
func (f *Following) Changes(ctx context.Context, query model.ChangeQuery) (*model.ChangePage, error) {
	c := f.caller
	c.grant, query.Tree = c.lookUpGrant(), f.tree
	if err := c.AdmitTo(Read, f.tree); err != nil {
		return nil, err
	}
	return buildReply(c.charged(ctx), c.service.budgets.changes.all, func() (*model.ChangePage, int, error) {
		// Thousands of watches that each read a page only to drop it would outrun the collector.
		query.RoomBytes = c.roomForReply() / CopiesOfAPage
		page, err := c.service.config.Node.Changes(query)
		if err != nil {
			return nil, 0, nodeError(err)
		}
		if page.Unread {
			return nil, CopiesOfAPage * page.SizeBytes, errBusy
		}
		return page, CopiesOfAPage * page.SizeBytes, nil
	})
}

// Close gives back the slot.
func (f *Following) Close() {
	f.Follower.Close()
	f.caller.service.budgets.watches.giveBack()
}
