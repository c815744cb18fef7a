package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// interruptGrace is how long an interrupted import waits for the answer to its
// last batch, so that it can say exactly what was stored.
const interruptGrace = 2 * time.Second

type importCommand struct {
	treeArgument
	File string     `arg:"" help:"A JSON Lines file, or - for standard input."`
	Key  string     `placeholder:"FIELD" help:"Store each line, unchanged, under this field of it. Without this, lines must be as export writes them."`
	Site connection `embed:""`
}

func (c *importCommand) Run(ctx context.Context) error {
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

	stored, err := c.store(ctx, client.Tree(c.Tree), input)
	if err == nil {
		fmt.Printf("imported %s into tree %q\n", count(stored.records, "record"), c.Tree)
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
	records, lastLine int
	// doubtful is the batch after those, if its fate is unknown.
	doubtful *lineBatch
}

func (t tally) String() string {
	text := "Nothing was stored"
	if t.records > 0 {
		text = fmt.Sprintf("Stored: %s, up to line %d", count(t.records, "record"), t.lastLine)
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
func (c *importCommand) store(ctx context.Context, tree *kv.Tree, input io.Reader) (tally, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	meter := newProgress()
	defer meter.clear()

	var stored tally
	for batches := readBatches(ctx, input, c.Key); ; {
		var batch *lineBatch
		select {
		case batch = <-batches:
		case <-ctx.Done():
		}
		// Checked after a receive too, since the reader drops batches once ctx ends.
		if ctx.Err() != nil {
			return stored, ctx.Err()
		}
		if batch.Len() > 0 {
			if err := c.apply(ctx, tree, &batch.Batch); err != nil {
				if errors.Is(err, kv.ErrUnknownOutcome) {
					stored.doubtful = batch
				}
				return stored, err
			}
			stored.records, stored.lastLine = stored.records+batch.Len(), batch.lastLine
			meter.show("imported %d records", stored.records)
		}
		if errors.Is(batch.end, io.EOF) {
			return stored, nil
		} else if batch.end != nil {
			return stored, batch.end
		}
	}
}

// apply waits out pushback. The client itself retries through a failover.
func (c *importCommand) apply(command context.Context, tree *kv.Tree, batch *kv.Batch) error {
	ctx, cancel := c.Site.step(context.WithoutCancel(command), longWait)
	defer cancel()
	defer context.AfterFunc(command, func() { time.AfterFunc(interruptGrace, cancel) })()
	for {
		_, err := tree.Apply(ctx, batch)
		if !errors.Is(err, kv.ErrOverloaded) || sleep(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}
