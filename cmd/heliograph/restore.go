package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type restoreCommand struct {
	Source   string `arg:"" help:"A backup's file, or an archive's directory."`
	Tree     string `required:"" help:"The tree to put back."`
	As       string `filled:"" placeholder:"NEW" help:"Put it under this name, and leave the tree of its own name alone."`
	At       moment `placeholder:"TIME" help:"The moment of an archive: RFC 3339, or an age such as 10m, by the site's clock. Default: its latest."`
	Identity string `placeholder:"FILE" help:"The file of age's secret keys that decrypts the source."`
	Scratch  string `placeholder:"DIR" help:"Where an archive is replayed, with room for the whole site twice. Default: the system's temporary directory."`
	consent
	Site connection `embed:""`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	identities, err := readIdentities("--identity", c.Identity)
	if err != nil {
		return err
	}
	client, err := c.Site.dial(ctx, briefWait)
	if err != nil {
		return err
	}
	defer client.Close()
	meter := newProgress()
	done, err := cluster.RestoreTree(ctx, client, cluster.TreeRestore{
		From: c.Source, At: c.At.time, Ago: c.At.ago, Identities: identities, Tree: c.Tree, As: c.As, ScratchDir: c.Scratch,
		Progress: func(step string, done float64) { meter.show("%s: %.0f%%", step, 100*done) },
		Replace: func(r cluster.Replacement) error {
			meter.clear()
			return c.ask(ctx, fmt.Sprintf("Tree %q has %s. Replace them, here and at linked sites, with the %s that site %q had at %s?",
				r.Present.Name, sizeOfTree(r.Present), sizeOfTree(r.Restored), r.Site, describeTime(r.Moment)))
		},
	})
	if meter.clear(); err == nil {
		c.report(done)
	}
	return err
}

func sizeOfTree(tree kv.TreeInfo) string {
	size := fmt.Sprintf("%s (%s)", count(tree.Keys, "key"), humanize.IBytes(tree.Bytes))
	if tree.Approximate {
		return "about " + size
	}
	return size
}

func (c *restoreCommand) report(done cluster.RestoredTree) {
	asOf := ""
	if !done.Moment.IsZero() {
		asOf = " as of " + done.Moment.Format("2006-01-02T15:04:05.000Z")
	}
	fmt.Printf("restored tree %q%s: %s written, %d deleted, %d unchanged\n", cmp.Or(c.As, c.Tree), asOf, count(done.Written, "key"), done.Deleted, done.Unchanged)
	note := func(n uint64, noun, what string) {
		if n > 0 {
			fmt.Println(count(n, noun), what)
		}
	}
	note(done.Expired, "key", "left out, having expired since")
	note(done.Leased, "key", "left out, having had a lease then or having one now")
	note(done.Narrowed, "register", "given only the latest of several values")
}

// moment is a time, or an age.
type moment struct {
	time time.Time
	ago  time.Duration
}

func (m *moment) UnmarshalText(text []byte) (err error) {
	if m.time, err = time.Parse(time.RFC3339, string(text)); err == nil && !m.time.IsZero() {
		return nil
	}
	if m.ago, err = time.ParseDuration(string(text)); err != nil || m.ago <= 0 {
		return fmt.Errorf("%q is neither a time such as 2026-05-04T09:30:00Z, nor an age such as 10m", text)
	}
	return nil
}

// byOwnClock returns zero if no moment was given.
func (m moment) byOwnClock() time.Time {
	if m.ago != 0 {
		return time.Now().Add(-m.ago)
	}
	return m.time
}
