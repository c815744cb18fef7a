package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// A report has a row for every tree, so a long wait asks for few of them.
const firstReportPause, longestReportPause = 2 * time.Millisecond, 100 * time.Millisecond

// ChangeLinks returns once the change is committed. A reversal that is not forced also
// waits for the other site to take the trees.
func (s *Session) ChangeLinks(ctx context.Context, change *messages.LinkChange) error {
	var a asking
	err := a.conclude(s.Poll(ctx, func(by time.Time) error {
		_, err := s.ask(ctx, by, &a, &messages.Call{Request: &messages.Call_LinkChange{LinkChange: change}})
		if a.unknown && change.GetRemove() != "" && errors.Is(err, model.ErrNoSuchLink) {
			return nil
		}
		return err
	}))
	if order := change.GetReverse(); err == nil && order != nil && !order.Force {
		return s.awaitTaken(ctx, order.Site)
	}
	return err
}

// awaitTaken waits until a site has every turn that gives it trees.
func (s *Session) awaitTaken(ctx context.Context, site string) error {
	for pauses := (rules.Backoff{First: firstReportPause, Longest: longestReportPause}); ; sleep(ctx, pauses.Next()) {
		report, err := s.Links(ctx)
		if err != nil {
			return fmt.Errorf("%w: this site has stopped writing the trees, and %s begins by itself once it has caught up: %s", model.ErrUnknownOutcome, site, err.Error())
		}
		if !slices.ContainsFunc(report.Links, func(link *messages.LinkSettings) bool {
			return link.Site == site && slices.ContainsFunc(link.Turns, func(turn *messages.Turn) bool { return turn.Writer == site && !turn.Taken })
		}) {
			return nil
		}
	}
}

// Links returns the primary's report on the site's links.
func (s *Session) Links(ctx context.Context) (report *messages.LinkReport, err error) {
	err = s.Poll(ctx, func(by time.Time) error {
		reply, err := s.ask(ctx, by, new(asking), messages.LinkQueryCall())
		report = reply.GetLinks()
		return err
	})
	return report, err
}

// WaitLink returns once a linked site has all that was written here before the call.
func (s *Session) WaitLink(ctx context.Context, site string) error {
	report, err := s.Links(ctx)
	if err != nil {
		return err
	}
	return s.awaitShipped(ctx, report, site)
}

// Drain makes the site refuse writes, and waits for every link. It returns the
// trees that no link ships.
func (s *Session) Drain(ctx context.Context) (unshipped []string, err error) {
	if err := s.ChangeLinks(ctx, &messages.LinkChange{Change: &messages.LinkChange_Drain{Drain: true}}); err != nil {
		return nil, err
	}
	report, err := s.Links(ctx)
	for _, link := range report.GetLinks() {
		if err == nil {
			err = s.awaitShipped(ctx, report, link.Site)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the site now refuses writes, but its links have not caught up: %w", err)
	}
	return report.GetUnshipped(), nil
}

// awaitShipped waits until site has acknowledged the heads in a report.
func (s *Session) awaitShipped(ctx context.Context, report *messages.LinkReport, site string) error {
	heads := make(map[string]uint64)
	for _, row := range report.GetTrees() {
		if row.Site == site && row.Tree != "" {
			heads[row.Tree] = row.Head
		}
	}
	pauses := rules.Backoff{First: firstReportPause, Longest: longestReportPause}
	for {
		if !slices.ContainsFunc(report.GetLinks(), func(link *messages.LinkSettings) bool { return link.Site == site }) {
			return fmt.Errorf("%w: this site has none to %.64q", model.ErrNoSuchLink, site)
		}
		var behind []*messages.Shipping
		for _, row := range report.Trees {
			head, awaited := heads[row.Tree]
			switch {
			case row.Site != site || !awaited:
			case row.State == messages.LinkState_LINK_STREAMING && row.Acknowledged >= head:
				delete(heads, row.Tree)
			default:
				behind = append(behind, row)
			}
		}
		if len(behind) == 0 {
			return nil
		}
		sleep(ctx, pauses.Next())
		latest, err := s.Links(ctx)
		if late, ok := errors.AsType[*abandoned](err); ok {
			return gaveUp(model.ErrUnavailable, describeBehind(behind), late.cause)
		} else if err != nil {
			return err
		}
		report = latest
	}
}

// describeBehind names the tree that is furthest from streaming.
func describeBehind(behind []*messages.Shipping) string {
	row := behind[0]
	for _, other := range behind {
		if other.State == messages.LinkState_LINK_BLOCKED || row.State == messages.LinkState_LINK_STREAMING {
			row = other
		}
	}
	text := fmt.Sprintf("tree %q to site %q is %s", row.Tree, row.Site, messages.Word(row.State))
	switch {
	case row.Reason != "":
		text += ": " + row.Reason
	case row.GetLagWrites() > 0:
		text += fmt.Sprintf(", %d writes behind", row.GetLagWrites())
	}
	if len(behind) > 1 {
		text += fmt.Sprintf("; %d trees are behind in all", len(behind))
	}
	return text
}
