package kv

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/messages"
)

// Client is a connection to a site, made by [Dial]. Share one within a program:
// it merges concurrent calls into few requests, and follows failovers by itself.
type Client struct {
	slot //nolint:unused // Package binding fills and reads it.
}

type slot = binding.Slot[binding.Site[Status]] //nolint:unused // As above.

// TreeInfo describes a tree that has been written to.
type TreeInfo struct {
	Name string `json:"name"`
	Mode Mode   `json:"mode"`
	// Keys counts each member of a set as one.
	Keys uint64 `json:"keys"`
	// Bytes is the size of the keys and values.
	Bytes uint64 `json:"bytes"`
	// Approximate is set if the tree is large, so that the two are estimates.
	Approximate bool `json:"approximate"`
}

// Mode is how a tree merges the writes of linked sites. Its first write fixes it,
// until the tree is dropped.
type Mode string

const (
	// ModeLWW is a [Tree] of plain values, in which the last write wins.
	ModeLWW Mode = "lww"
	// ModeCounter is a tree of [Counters].
	ModeCounter Mode = "counter"
	// ModeSet is a tree of [Sets].
	ModeSet Mode = "set"
	// ModeRegister is a tree of [Registers].
	ModeRegister Mode = "register"
	// ModeHistory is a [History], which no link ships.
	ModeHistory Mode = "history"
)

func (c *Client) site() binding.Site[Status] { return binding.Of[binding.Site[Status]](c) }

// Tree returns the tree with the given name, 1 to 128 of A-Za-z0-9._-. A bad
// name is reported by the tree's methods.
func (c *Client) Tree(name string) *Tree {
	return &Tree{handle{c.site(), name, messages.Mode_MODE_LWW}}
}

// Counters returns the tree of counters with the given name.
func (c *Client) Counters(tree string) *Counters {
	return &Counters{handle{c.site(), tree, messages.Mode_MODE_COUNTER}}
}

// Sets returns the tree of sets with the given name.
func (c *Client) Sets(tree string) *Sets {
	return &Sets{handle{c.site(), tree, messages.Mode_MODE_SET}}
}

// Registers returns the tree of registers with the given name.
func (c *Client) Registers(tree string) *Registers {
	return &Registers{handle{c.site(), tree, messages.Mode_MODE_REGISTER}}
}

// DropTree deletes every key of a tree of any mode, here and at linked sites, and
// then the tree. An absent tree is no error. Like [Tree.DeleteRange] it is not
// atomic, and a key that is put meanwhile keeps the tree.
func (c *Client) DropTree(ctx context.Context, name string) error {
	drop := &messages.Write{Tree: name, Ops: []*messages.Op{{Kind: messages.Op_DROP_TREE}}}
	if _, _, err := c.site().Sweep(ctx, drop, 0); err != nil {
		return fmt.Errorf("drop tree %.*q: %w", MaxTreeNameBytes+1, name, err)
	}
	return nil
}

// Trees lists the trees that have been written to, by name.
func (c *Client) Trees(ctx context.Context) ([]TreeInfo, error) {
	found, err := c.site().Trees(ctx)
	if err != nil {
		return nil, fmt.Errorf("list trees: %w", err)
	}
	trees := make([]TreeInfo, len(found))
	for i, tree := range found {
		trees[i] = TreeInfo{Name: tree.Name, Mode: Mode(messages.Word(tree.Mode)), Keys: tree.Keys, Bytes: tree.Bytes, Approximate: tree.Approximate}
	}
	return trees, nil
}

// Status returns one node's view of the site: the primary's if it can be
// reached. An unhealthy site is no error.
func (c *Client) Status(ctx context.Context) (Status, error) {
	status, err := c.site().Status(ctx)
	if err != nil {
		return Status{}, fmt.Errorf("get the status: %w", err)
	}
	return status, nil
}

// Failover makes the named mirror the primary, or the best mirror if to is
// empty, and returns its name once it serves. Naming the primary does nothing.
// A witness, a replica or a failed node is [ErrRefused]. If ctx has no deadline,
// the handover gets 15 seconds.
func (c *Client) Failover(ctx context.Context, to string) (newPrimary string, err error) {
	newPrimary, err = c.site().Failover(ctx, to)
	if err != nil {
		return "", fmt.Errorf("fail over: %w", err)
	}
	return newPrimary, nil
}

// RemoveMember takes a member out of the site. A change that would cost the site
// its majority or its last in-sync copy is [ErrRefused].
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	return c.changeMember(ctx, messages.MemberChange_REMOVE, name)
}

// PromoteMember gives a replica or a standby witness a vote.
func (c *Client) PromoteMember(ctx context.Context, name string) error {
	return c.changeMember(ctx, messages.MemberChange_PROMOTE, name)
}

// DemoteMember takes a member's vote, under the same rule as [Client.RemoveMember].
func (c *Client) DemoteMember(ctx context.Context, name string) error {
	return c.changeMember(ctx, messages.MemberChange_DEMOTE, name)
}

func (c *Client) changeMember(ctx context.Context, action messages.MemberChange_Action, name string) error {
	if err := c.site().ChangeMember(ctx, action, name); err != nil {
		return fmt.Errorf("%s member %q: %w", strings.ToLower(action.String()), name, err)
	}
	return nil
}

// Backup streams a checksummed copy of the whole site to w while writes go on.
// It is of one moment, and holds every write acknowledged before the call, but no
// value that was deleted or replaced. Its format is that of the site's level, and is
// compressed from level 2. After an error, discard what was written.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	if err := c.site().Backup(ctx, w, &messages.BackupRequest{NewestFormat: messages.MaxLevel}); err != nil {
		return fmt.Errorf("back up: %w", err)
	}
	return nil
}

// Close ends the calls in progress with [ErrClosed], and closes the client's
// connections. It may be called more than once.
func (c *Client) Close() error {
	c.site().Close()
	return nil
}
