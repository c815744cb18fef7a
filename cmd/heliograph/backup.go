package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type backupCommand struct {
	File   string `arg:"" help:"The backup file, or - for standard output or input."`
	Verify bool   `help:"Check the file instead of writing it. This needs no site."`
	consent
	Site connection `embed:""`
}

func (c *backupCommand) Run(ctx context.Context) error {
	switch {
	case c.File == "":
		return errors.New("the file's name is empty")
	case c.Verify:
		return c.verify(ctx)
	case c.File != "-":
		return c.save(ctx)
	case isTerminal(os.Stdout):
		return errors.New("a backup is not text; redirect standard output, or name a file")
	}
	_, err := c.fetch(ctx, os.Stdout)
	return err
}

func (c *backupCommand) verify(ctx context.Context) error {
	input, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer input.Close()
	info, err := interruptibly(ctx, func() (cluster.BackupInfo, error) {
		meter, file := newProgress(), countReads(input)
		defer meter.clear()
		return cluster.VerifyBackup(io.TeeReader(file, writerFunc(func([]byte) { meter.show("checked %s", file) })))
	})
	if err != nil {
		return fmt.Errorf("verify %s: %w", input.Name(), err)
	}
	fmt.Printf("%s is whole: %s\n", input.Name(), describeBackup(info))
	return nil
}

// save gives the file its name only once it is verified and synced.
func (c *backupCommand) save(ctx context.Context) error {
	if err := c.checkTarget(ctx); err != nil {
		return err
	}
	dir := filepath.Dir(c.File)
	partial, err := os.CreateTemp(dir, "."+filepath.Base(c.File)+".partial-")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	defer partial.Close()

	info, err := c.fetch(ctx, partial)
	if err != nil {
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), c.File); err != nil {
		return err
	}
	if err := syncDir(dir); err != nil {
		return err
	}
	fmt.Printf("saved %s: %s\n", c.File, describeBackup(info))
	return nil
}

func (c *backupCommand) checkTarget(ctx context.Context) error {
	existing, err := os.Lstat(c.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !existing.Mode().IsRegular():
		// The rename would replace a link or a device, not write through it.
		return fmt.Errorf("%s is not a plain file; name one, or give - and redirect standard output", c.File)
	case existing.Size() > 0:
		return c.ask(ctx, c.File+" exists. Replace it?")
	}
	return nil
}

// fetch copies a backup to out, and verifies it as it passes.
func (c *backupCommand) fetch(ctx context.Context, out io.Writer) (info cluster.BackupInfo, err error) {
	err = c.Site.stream(ctx, false, func(client *kv.Client) error {
		meter := newProgress()
		defer meter.clear()
		var bytes uint64
		tally := writerFunc(func(p []byte) {
			bytes += uint64(len(p))
			meter.show("received %s", humanize.IBytes(bytes))
		})
		received, sent := io.Pipe()
		fetched := make(chan error, 1)
		go func() {
			err := client.Backup(ctx, io.MultiWriter(out, sent, tally))
			sent.CloseWithError(err)
			fetched <- err
		}()
		info, err = cluster.VerifyBackup(received)
		received.CloseWithError(err)
		// Whichever side fails first passes its error to the other through the pipe.
		if fetchErr := <-fetched; fetchErr != nil {
			return fetchErr
		}
		return err
	})
	return info, err
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func describeBackup(info cluster.BackupInfo) string {
	return fmt.Sprintf("site %q, %s, %s, %s; last write: %s",
		info.Site, count(info.Trees, "tree"), count(info.Keys, "key"), humanize.IBytes(info.Bytes), describeTime(info.LastWrite))
}

func describeTime(t time.Time) string {
	if t.IsZero() {
		return "none"
	}
	return t.UTC().Format(time.RFC3339)
}
