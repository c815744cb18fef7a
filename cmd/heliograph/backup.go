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

	"filippo.io/age"
	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type backupCommand struct {
	File     string `arg:"" help:"The backup file, or - for standard output or input."`
	Verify   bool   `help:"Check the file instead of writing it. This needs no site."`
	Identity string `placeholder:"FILE" help:"With --verify, the file of age's secret keys that decrypts it."`
	encryption
	consent
	Site connection `embed:""`
}

func (c *backupCommand) Run(ctx context.Context) error {
	switch {
	case c.File == "":
		return errors.New("the file's name is empty")
	case c.Verify:
		return c.verify(ctx)
	case c.Identity != "" && len(c.Recipient) == 0 && c.RecipientsFile == "":
		return errors.New("--identity only decrypts, with --verify; to encrypt, give --recipient or --recipients-file")
	case c.File == "-" && isTerminal(os.Stdout):
		return errors.New("a backup is not text; redirect standard output, or name a file")
	}
	recipients, err := c.recipients()
	if err != nil {
		return err
	}
	if c.File != "-" {
		return c.save(ctx, recipients)
	}
	_, err = c.fetchEncrypted(ctx, os.Stdout, recipients)
	return err
}

func (c *backupCommand) verify(ctx context.Context) error {
	identities, err := readIdentities("--identity", c.Identity)
	if err != nil {
		return err
	}
	input, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer input.Close()
	file := countReads(input)
	info, err := interruptibly(ctx, func() (cluster.BackupInfo, error) {
		meter := newProgress()
		defer meter.clear()
		plain, err := cluster.DecryptBackup(io.TeeReader(file, writerFunc(func([]byte) { meter.show("checked %s", file) })), identities...)
		if err != nil {
			return cluster.BackupInfo{}, err
		}
		return cluster.VerifyBackup(plain)
	})
	if err != nil {
		return fmt.Errorf("verify %s: %w", input.Name(), err)
	}
	fmt.Printf("%s is whole: %s\n", input.Name(), describeBackup(info, file.read.Load()))
	return nil
}

// save gives the file its name only once it is verified and synced.
func (c *backupCommand) save(ctx context.Context, recipients []age.Recipient) error {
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

	info, err := c.fetchEncrypted(ctx, partial, recipients)
	if err != nil {
		return err
	}
	size, err := partial.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), c.File); err != nil {
		return err
	}
	if err := syncDir(dir); err != nil {
		return err
	}
	fmt.Printf("saved %s: %s\n", c.File, describeBackup(info, size))
	if len(recipients) > 0 {
		fmt.Println("encrypted to", count(len(recipients), "recipient"))
	}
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

// fetchEncrypted is fetch, if there is no recipient.
func (c *backupCommand) fetchEncrypted(ctx context.Context, out io.Writer, recipients []age.Recipient) (cluster.BackupInfo, error) {
	if len(recipients) == 0 {
		return c.fetch(ctx, out)
	}
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return cluster.BackupInfo{}, err
	}
	info, err := c.fetch(ctx, encrypted)
	if err != nil {
		return info, err
	}
	return info, encrypted.Close()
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

func describeBackup(info cluster.BackupInfo, fileBytes int64) string {
	return fmt.Sprintf("site %q, %s, %s, %s of data in a file of %s (format %d); last write: %s", info.Site, count(info.Trees, "tree"),
		count(info.Keys, "key"), humanize.IBytes(info.Bytes), humanize.IBytes(uint64(fileBytes)), info.Format, describeTime(info.LastWrite))
}

func describeTime(t time.Time) string {
	if t.IsZero() {
		return "none"
	}
	return t.UTC().Format(time.RFC3339)
}
