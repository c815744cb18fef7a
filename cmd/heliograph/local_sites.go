package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

// siteNames are those of several local sites, and of their directories.
var siteNames = []string{"east", "west", "north", "south"}

// settledSite is a site with its primary's status as of its start.
type settledSite struct {
	*localsite.Site
	status kv.Status
}

// withLocalSites starts n linked sites, runs use once they have settled, and cleans
// up. With no config.Dir it uses a temporary one.
func withLocalSites(ctx context.Context, config localsite.Config, n int, use func(context.Context, []settledSite) error) (err error) {
	// A closed terminal or pipe would otherwise end the process before it has cleaned up.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	if config.Binary, err = os.Executable(); err != nil {
		return err
	}
	if config.Dir == "" {
		if config.Dir, err = os.MkdirTemp("", "heliograph-"); err != nil {
			return err
		}
		defer os.RemoveAll(config.Dir)
	}
	if before := sitesIn(config.Dir); before != 0 && before != n {
		return fmt.Errorf("%s was used with --sites %d; give that again, or another --dir", config.Dir, before)
	}

	starting, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	sites := make([]settledSite, n)
	for i := range sites {
		own := config
		if n > 1 {
			own.Name, own.Dir, own.Port = siteNames[i], filepath.Join(config.Dir, siteNames[i]), config.Port+i*config.Nodes
		}
		if sites[i].Site, err = localsite.Start(own); err != nil {
			return err
		}
		defer sites[i].Stop()
		if sites[i].status, err = sites[i].Settle(starting); err != nil {
			return err
		}
	}
	if err := linkAll(starting, sites); err != nil {
		return err
	}
	return use(ctx, sites)
}

// sitesIn returns how many sites an earlier run left in dir.
func sitesIn(dir string) (n int) {
	if _, err := os.Stat(filepath.Join(dir, "n0.log")); err == nil {
		return 1
	}
	for i, name := range siteNames {
		if _, err := os.Stat(filepath.Join(dir, name, "n0.log")); err == nil {
			// A run that failed as it began may have left one of its two.
			n = max(2, i+1)
		}
	}
	return n
}

// linkAll runs at every start, since the peer ports are new.
func linkAll(ctx context.Context, sites []settledSite) error {
	for _, site := range sites {
		for _, other := range sites {
			if site.Site == other.Site {
				continue
			}
			if err := site.LinkTo(ctx, other.Site); err != nil {
				return fmt.Errorf("link %s to %s: %w", site.Name, other.Name, err)
			}
		}
	}
	return nil
}
