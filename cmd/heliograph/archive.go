package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster"
)

type archiveCommand struct {
	Dir    string        `arg:"" help:"The archive's directory."`
	Keep   time.Duration `default:"168h" placeholder:"DURATION" help:"How far back it can restore, at the least. Default: ${default}."`
	List   bool          `xor:"mode" help:"Only print the spans of time that it can restore. This needs no site."`
	Verify bool          `xor:"mode" help:"Do as --list, and check every file. This needs no site, and no key."`
	encryption
	Site connection `embed:""`
}

func (c *archiveCommand) Run(ctx context.Context) error {
	switch {
	case c.Dir == "":
		return errors.New("the directory's name is empty")
	case c.List:
		return c.print(cluster.InspectArchive(c.Dir))
	case c.Verify:
		return c.print(cluster.VerifyArchive(ctx, c.Dir))
	case c.Keep < time.Second:
		return fmt.Errorf("--keep is %v, and must be at least 1s", c.Keep)
	}
	recipients, err := c.recipients()
	if err != nil {
		return err
	}
	client, err := c.Site.dial(ctx, briefWait)
	if err != nil {
		return err
	}
	defer client.Close()
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	return cluster.Archive(ctx, client, cluster.ArchiveConfig{Dir: c.Dir, Keep: c.Keep, Recipients: recipients, Logger: logger})
}

func (c *archiveCommand) print(info cluster.ArchiveInfo, err error) error {
	if err != nil {
		return err
	}
	files := count(info.Files, "file")
	if c.Verify {
		files += ", all whole"
	}
	fmt.Printf("%s: %s in %s\n", c.Dir, humanize.IBytes(info.Size), files)
	for i, span := range info.Spans {
		if i > 0 {
			fmt.Println("a GAP, which cannot be restored")
		}
		fmt.Println("restores", span)
	}
	if !info.Stranded.IsZero() {
		fmt.Printf("a GAP: the changes through %s follow no base, and cannot be restored\n", describeTime(info.Stranded))
		if c.Verify {
			return errors.New("the archive's end cannot be restored; a running archive mends that with a new base")
		}
	}
	return nil
}
