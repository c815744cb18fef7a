package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

// interruptGrace is how long an interrupted import waits for the answer to its
// last batch, so that it can say exactly what was stored.
const interruptGrace = 2 * time.Second

type importCommand struct {
	Tree       string     `arg:"" optional:"" help:"The tree's name. Default, with --from-etcd: etcd."`
	File       string     `arg:"" optional:"" help:"A JSON Lines file, or - for standard input."`
	Key        string     `placeholder:"FIELD" help:"Store each line, unchanged, under this field of it. Without this, lines must be as export writes them."`
	KeepNewest bool       `help:"Of a register's concurrent values store the newest, where the line would be refused."`
	Etcd       etcdSource `embed:""`
	Site       connection `embed:""`
}

func (c *importCommand) Validate() error {
	switch {
	case c.Etcd.FromEtcd != "" && (c.File != "" || c.Key != "" || c.KeepNewest):
		return errors.New("--from-etcd takes no file, --key or --keep-newest")
	case c.Etcd.FromEtcd == "" && c.Tree == "":
		return errors.New(`expected "<tree> <file>", or --from-etcd`)
	case c.Etcd.FromEtcd == "" && c.File == "":
		return errors.New(`expected "<file>"`)
	}
	return nil
}

func (c *importCommand) Run(ctx context.Context) error {
	if c.Etcd.FromEtcd != "" {
		return c.importEtcd(ctx)
	}
	input, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer input.Close()
	client, err := c.Site.dial(ctx, briefWait)
	if err != nil {
		return err
	}
	defer client.Close()

	stored, err := c.store(ctx, client, countReads(input))
	if err == nil {
		fmt.Printf("imported %s into tree %q\n", count(stored.records, stored.noun()), c.Tree)
		if stored.expired > 0 {
			fmt.Printf("left out %s that had expired\n", count(stored.expired, "record"))
		}
		return nil
	}
	return advised{fmt.Errorf("import %s: %w\n%s", input.Name(), err, stored), importAdvice(err)}
}

func importAdvice(err error) string {
	const again = "It is safe to import the whole file again once the cause is mended."
	if advice := adviceFor(err); advice != "" && !errors.Is(err, kv.ErrUnknownOutcome) {
		return advice + " " + again
	}
	return again
}

func openInput(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	return os.Open(name)
}

// tally is how far an import has come.
type tally struct {
	mode                       kv.Mode
	records, expired, lastLine int
	// doubtful is the batch after those, if its fate is unknown.
	doubtful *lineBatch
}

func (t tally) noun() string {
	if t.mode == "" || t.mode == kv.ModeLWW || t.mode == kv.ModeHistory {
		return "record"
	}
	return string(t.mode)
}

func (t tally) String() string {
	text := "Nothing was stored"
	if t.records > 0 {
		text = fmt.Sprintf("Stored: %s, up to line %d", count(t.records, t.noun()), t.lastLine)
	}
	switch {
	case t.doubtful != nil:
		return fmt.Sprintf("%s for certain. Lines %d to %d were sent and not answered: all of them are stored, or none.", text, t.lastLine+1, t.doubtful.lastLine)
	case t.records > 0:
		return text + ". Nothing after that was stored."
	}
	return text + "."
}

// store applies one batch at a time, while the next is being read. That is what
// lets the later of two lines win, and leaves a failed import with no holes.
func (c *importCommand) store(ctx context.Context, client *kv.Client, input *countedFile) (tally, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	meter := newProgress()
	defer meter.clear()

	var stored tally
	for batches := readBatches(ctx, input, jsonl.Options{KeyField: c.Key, KeepNewest: c.KeepNewest}); ; {
		var batch *lineBatch
		select {
		case batch = <-batches:
		case <-ctx.Done():
		}
		// Checked after a receive too, since the reader drops batches once ctx ends.
		if ctx.Err() != nil {
			return stored, ctx.Err()
		}
		if len(batch.entries) > 0 {
			expired, err := c.apply(ctx, client, batch.entries)
			if err != nil {
				if errors.Is(err, kv.ErrUnknownOutcome) {
					stored.doubtful = batch
				}
				return stored, err
			}
			stored.mode, stored.lastLine = batch.entries[0].Mode, batch.lastLine
			stored.records += len(batch.entries) - expired
			stored.expired += expired
			meter.show("imported %s; read %s", count(stored.records, stored.noun()), input)
		}
		if errors.Is(batch.end, io.EOF) {
			return stored, nil
		} else if batch.end != nil {
			return stored, batch.end
		}
	}
}

// apply waits out pushback. The client itself retries through a failover.
func (c *importCommand) apply(command context.Context, client *kv.Client, entries []jsonl.Entry) (expired int, err error) {
	ctx, cancel := c.Site.step(context.WithoutCancel(command), longWait)
	defer cancel()
	defer context.AfterFunc(command, func() { time.AfterFunc(interruptGrace, cancel) })()
	for {
		expired, err = storeEntries(ctx, client, c.Tree, entries)
		if !errors.Is(err, kv.ErrOverloaded) || sleep(ctx, 50*time.Millisecond) != nil {
			return expired, err
		}
	}
}
