package main

import (
	"context"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/dragonboat"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/etcd"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/nats"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

// system is a running store, and one way to call it.
type system interface {
	workload.Client
	Processes() []*process.Process
	Close()
}

// contender is a way to start a system.
type contender struct {
	label, peer string
	start       func(context.Context, *run) (system, error)
}

// systemUse measures something on a system.
type systemUse func(context.Context, *run, system) (report.Round, error)

// doing makes a trial that uses a new system in each round.
func (c contender) doing(use systemUse) trial {
	return trial{c.label, c.peer, func(ctx context.Context, r *run) (report.Round, error) {
		store, err := c.start(ctx, r)
		if err != nil {
			return nil, err
		}
		r.atEnd(store.Close)
		return use(ctx, r, store)
	}}
}

func (c contender) labelled(label string) contender {
	c.label = label
	return c
}

var (
	ourClient = contender{"Heliograph, Go client", "", func(ctx context.Context, r *run) (system, error) {
		return r.startSite(ctx, "east")
	}}
	ourHTTP = contender{"Heliograph, plain HTTP", "", func(ctx context.Context, r *run) (system, error) {
		site, err := r.startSite(ctx, "east")
		if err != nil {
			return nil, err
		}
		return site.OverHTTP(), nil
	}}
	ourEmbedded = contender{"Heliograph, embedded", "", func(ctx context.Context, r *run) (system, error) {
		return heliograph.Embed(ctx, r.dir)
	}}

	// release1Client has release 1's servers and today's client: one program cannot link both clients.
	release1Client = contender{"Release 1, Go client", "release1", func(ctx context.Context, r *run) (system, error) {
		binary, err := r.release1Binary()
		if err != nil {
			return nil, err
		}
		return heliograph.Start(ctx, binary, r.dir, "east", r.Flag...)
	}}

	etcdClient    = peerServer("etcd, Go client", "etcd", etcd.Build, etcd.Start)
	etcdHTTP      = peerServer("etcd, plain HTTP", "etcd", etcd.Build, etcd.StartGateway)
	etcdImpatient = peerServer("etcd", "etcd", etcd.Build, etcd.StartImpatient)
	natsClient    = peerServer("NATS, Go client", "nats", nats.Build, nats.Start)

	dragonboatPebble = dragonboatWith(dragonboat.Pebble)
	dragonboatTan    = dragonboatWith(dragonboat.Tan)
)

func peerServer[S system](label, peer string, build func(context.Context) (string, error), start func(ctx context.Context, binary, dir string) (S, error)) contender {
	var binary string
	return contender{label, peer, func(ctx context.Context, r *run) (_ system, err error) {
		if binary == "" {
			if binary, err = build(ctx); err != nil {
				return nil, err
			}
		}
		return start(ctx, binary, r.dir)
	}}
}

func dragonboatWith(log dragonboat.Log) contender {
	return contender{"dragonboat, " + string(log) + " log", "dragonboat", func(ctx context.Context, r *run) (system, error) {
		return dragonboat.Start(ctx, r.dir, log)
	}}
}

func (r *run) startSite(ctx context.Context, name string, flags ...string) (*heliograph.Site, error) {
	return heliograph.Start(ctx, r.Binary, r.dir, name, slices.Concat(r.Flag, flags)...)
}

// siteUse measures something on a site.
type siteUse func(context.Context, *run, *heliograph.Site) (report.Round, error)

func (use siteUse) ofSystem(ctx context.Context, r *run, store system) (report.Round, error) {
	return use(ctx, r, store.(*heliograph.Site))
}

// onSite makes a trial that uses a new site in each round.
func onSite(label string, use siteUse) trial { return ourClient.labelled(label).doing(use.ofSystem) }

// onBothReleases is onSite, and then the same with release 1.
func onBothReleases(label string, use siteUse) []trial {
	return []trial{onSite(label, use), release1Client.labelled(label + ", release 1").doing(use.ofSystem)}
}

// onPair makes a trial that uses two new linked sites in each round.
func onPair(label string, roundTrip time.Duration, use func(context.Context, *run, *heliograph.Pair) (report.Round, error), flags ...string) trial {
	return trial{label: label, measure: func(ctx context.Context, r *run) (report.Round, error) {
		near, err := r.startSite(ctx, "east", flags...)
		if err != nil {
			return nil, err
		}
		far, err := r.startSite(ctx, "west", flags...)
		if err != nil {
			near.Close()
			return nil, err
		}
		pair, err := heliograph.Link(ctx, near, far, roundTrip)
		if err != nil {
			return nil, err
		}
		r.atEnd(pair.Close)
		figures, err := use(ctx, r, pair)
		if err != nil {
			return nil, err
		}
		return figures, pair.Steady(ctx)
	}}
}
