package heliograph

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/proxy"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Pair is two sites that share every tree, through a proxy before each primary.
// Calls go to the first.
type Pair struct {
	*Site
	Far   *Site
	lines []*proxy.Proxy
}

// Link joins two sites, and waits until the load's tree streams. The pair takes them over.
func Link(ctx context.Context, near, far *Site, roundTrip time.Duration) (*Pair, error) {
	p := &Pair{Site: near, Far: far}
	if err := p.open(ctx, roundTrip); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Pair) open(ctx context.Context, roundTrip time.Duration) error {
	for from, to := range map[*Site]*Site{p.Site: p.Far, p.Far: p.Site} {
		line, err := proxy.Start(to.primary.Peer, roundTrip)
		if err != nil {
			return err
		}
		p.lines = append(p.lines, line)
		if err := from.Client.AddLink(ctx, kv.Link{Site: to.Name, Addresses: []string{line.Address()}, Trees: []string{"*"}}); err != nil {
			return err
		}
	}
	if err := p.Put(ctx, "first", nil); err != nil {
		return err
	}
	return p.AwaitStreaming(ctx, 1)
}

// AwaitStreaming waits until each site streams so many trees to the other, with no lag.
func (p *Pair) AwaitStreaming(ctx context.Context, trees int) error {
	return process.Poll(ctx, func() error {
		for _, site := range []*Site{p.Site, p.Far} {
			status, err := site.primary.Status(ctx)
			if err != nil {
				return err
			}
			for _, link := range status.Links {
				if link.State != kv.LinkStreaming || link.LagWrites == nil || *link.LagWrites > 0 {
					return fmt.Errorf("tree %q is behind at %s (%s): %s", link.Tree, link.Site, link.State, link.Reason)
				}
			}
			if len(status.Links) < trees {
				return fmt.Errorf("%s ships %d of %d trees", site.Name, len(status.Links), trees)
			}
		}
		return nil
	})
}

// AwaitShipped waits until the far site has every write so far.
func (p *Pair) AwaitShipped(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return p.Client.WaitLink(ctx, p.Far.Name)
}

// Shipping says how one tree's way to the far site stands.
func (p *Pair) Shipping(ctx context.Context, tree string) (kv.LinkStatus, error) {
	status, err := p.primary.Status(ctx)
	for _, link := range status.Links {
		if link.Tree == tree {
			return link, nil
		}
	}
	return kv.LinkStatus{}, errors.Join(fmt.Errorf("no link ships tree %q", tree), err)
}

// Steady fails after an election, since a link that follows a new primary leaves its proxy.
func (p *Pair) Steady(ctx context.Context) error {
	for _, site := range []*Site{p.Site, p.Far} {
		if elections, err := site.Elections(ctx); err != nil || elections > 0 {
			return errors.Join(fmt.Errorf("site %s may have changed its primary", site.Name), err)
		}
	}
	return nil
}

// Bytes counts what has crossed between the sites, in both directions.
func (p *Pair) Bytes() (total uint64) {
	for _, line := range p.lines {
		total += line.Bytes()
	}
	return total
}

// Cut parts the sites until heal is called.
func (p *Pair) Cut() (heal func()) {
	for _, line := range p.lines {
		line.Cut()
	}
	return func() {
		for _, line := range p.lines {
			line.Heal()
		}
	}
}

// Processes lists both sites' nodes.
func (p *Pair) Processes() []*process.Process {
	return append(p.Site.Processes(), p.Far.Processes()...)
}

// Close kills both sites.
func (p *Pair) Close() {
	p.Site.Close()
	p.Far.Close()
	for _, line := range p.lines {
		line.Close()
	}
}
