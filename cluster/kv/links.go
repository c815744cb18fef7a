package kv

import (
	"context"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// Link says which trees this site shares with another. It works once each site has
// added the other.
type Link struct {
	// Site is the other site's name.
	Site string `json:"site"`
	// Addresses are the HOST:PORT peer addresses of its nodes.
	Addresses []string `json:"addresses"`
	// Trees are the two-way trees, which both sites write. They are globs as in
	// [path.Match]; {"*"} is every tree.
	Trees []string `json:"trees"`
	// Send are one-way trees that only this site writes, and Receive those that only the other
	// does. A link is refused if a tree could fit two of the three lists, be one-way on one link
	// and two-way on another, or be received on two.
	Send    []string `json:"send,omitempty"`
	Receive []string `json:"receive,omitempty"`
	// Reversals override Send and Receive, newest first. [Client.AddLink] ignores these, and keeps
	// the link's own.
	Reversals []Reversal `json:"reversals,omitempty"`
	// Elide asks before it sends a large value whether the other site has it,
	// which saves bytes and costs a round trip.
	Elide bool `json:"elide"`
}

// Reversal says which site writes some one-way trees since they were reversed.
type Reversal struct {
	// Trees is a glob.
	Trees  string `json:"trees"`
	Writer string `json:"writer"`
	// Done is set while the other site is known to have the reversal too.
	Done bool `json:"done"`
}

// Resolution is an operator's decision for trees that a link has blocked.
type Resolution string

const (
	// Merge keeps what both sites hold. Keys that one had deleted may come back.
	Merge Resolution = "merge"
	// DiscardLocal replaces this site's copy with the other's.
	DiscardLocal Resolution = "discard-local"
)

// AddLink adds a link, or replaces the one to that site. It succeeds before the
// other site has added this one.
func (c *Client) AddLink(ctx context.Context, link Link) error {
	settings := &messages.LinkSettings{
		Site: link.Site, Addresses: slices.Clone(link.Addresses), Elide: link.Elide,
		Trees: slices.Clone(link.Trees), Send: slices.Clone(link.Send), Receive: slices.Clone(link.Receive),
	}
	return wrapLink("add", link.Site, c.site().ChangeLinks(ctx, &messages.LinkChange{Change: &messages.LinkChange_Add{Add: settings}}))
}

// RemoveLink stops sharing with a site. Both keep the data that they have.
func (c *Client) RemoveLink(ctx context.Context, site string) error {
	return wrapLink("remove", site, c.site().ChangeLinks(ctx, &messages.LinkChange{Change: &messages.LinkChange_Remove{Remove: site}}))
}

// Links lists the site's links, by site. [Status] says how each is doing.
func (c *Client) Links(ctx context.Context) ([]Link, error) {
	report, err := c.site().Links(ctx)
	if err != nil {
		return nil, fmt.Errorf("list links: %w", err)
	}
	links := make([]Link, len(report.GetLinks()))
	for i, link := range report.GetLinks() {
		links[i] = Link{
			Site: link.Site, Addresses: slices.Clone(link.Addresses), Elide: link.Elide,
			Trees: append([]string{}, link.Trees...), Send: slices.Clone(link.Send), Receive: slices.Clone(link.Receive),
		}
		for _, turn := range link.Turns {
			links[i].Reversals = append(links[i].Reversals, Reversal{Trees: turn.Glob, Writer: turn.Writer, Done: turn.Taken})
		}
	}
	return links, nil
}

// WaitLink returns once a linked site has all that was written here, in the trees
// that the link ships, before the call. It waits for that until ctx ends, and then
// returns [ErrUnavailable] with a tree that is behind, and why.
func (c *Client) WaitLink(ctx context.Context, site string) error {
	return wrapLink("wait for", site, c.site().WaitLink(ctx, site))
}

// ResolveLink decides for the trees that wait for an operator on a link: those
// that match the globs, or all if none is given.
func (c *Client) ResolveLink(ctx context.Context, site string, how Resolution, trees ...string) error {
	if how != Merge && how != DiscardLocal {
		return wrapLink("resolve", site, fmt.Errorf("%w: a resolution is %s or %s, not %.40q", ErrInvalid, Merge, DiscardLocal, how))
	}
	resolution := &messages.Resolution{Site: site, Discard: how == DiscardLocal, Trees: slices.Clone(trees)}
	return wrapLink("resolve", site, c.site().ChangeLinks(ctx, &messages.LinkChange{Change: &messages.LinkChange_Resolve{Resolve: resolution}}))
}

// ReverseLink hands the one-way trees that match the globs to the other site, and returns once
// that writes them. Nothing is lost but their leased keys, and at no moment do both sites write.
// It is refused while the link is down. After [ErrUnknownOutcome] it may be going on by itself,
// and can be repeated.
func (c *Client) ReverseLink(ctx context.Context, site string, trees ...string) error {
	return c.reverseLink(ctx, &messages.Reversal{Site: site, Trees: slices.Clone(trees)})
}

// ForceReverseLink takes one-way trees from a site that is gone, without what that had yet to ship.
// If it returns, the trees wait for [Client.ResolveLink].
func (c *Client) ForceReverseLink(ctx context.Context, site string, trees ...string) error {
	return c.reverseLink(ctx, &messages.Reversal{Site: site, Trees: slices.Clone(trees), Force: true})
}

func (c *Client) reverseLink(ctx context.Context, order *messages.Reversal) error {
	return wrapLink("reverse", order.Site, c.site().ChangeLinks(ctx, &messages.LinkChange{Change: &messages.LinkChange_Reverse{Reverse: order}}))
}

// Drain makes the site refuse its clients' writes with [ErrDrained], and then waits
// for every link as [Client.WaitLink] does. It returns the trees that no link ships.
// The site stays drained until [Client.Undrain], even if the wait fails.
func (c *Client) Drain(ctx context.Context) (unshipped []string, err error) {
	if unshipped, err = c.site().Drain(ctx); err != nil {
		return nil, fmt.Errorf("drain: %w", err)
	}
	return unshipped, nil
}

// Undrain lets the site take writes again.
func (c *Client) Undrain(ctx context.Context) error {
	if err := c.site().ChangeLinks(ctx, &messages.LinkChange{Change: &messages.LinkChange_Drain{}}); err != nil {
		return fmt.Errorf("undrain: %w", err)
	}
	return nil
}

func wrapLink(verb, site string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the link to %.64q: %w", verb, site, err)
}
