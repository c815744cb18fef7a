package main

import (
	"bufio"
	"context"
	"io"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

// importBatchBytes makes a sync's cost negligible, yet keeps other clients'
// writes from waiting long. Only a batch of one line is ever larger.
const importBatchBytes = 1 << 20

// lineBatch is consecutive lines of an import, all of one mode.
type lineBatch struct {
	entries    []jsonl.Entry
	ops, bytes int
	lastLine   int
	// end is set on the last batch: io.EOF, or what is wrong with the next line.
	end error
}

// batcher cuts input into batches. It is also the reader beneath the parser, so
// that it can send what it has before each read: a pipe that pauses then holds
// back no line that has arrived.
type batcher struct {
	input   io.Reader
	filling *lineBatch
	full    chan *lineBatch
	stopped <-chan struct{}
}

// readBatches reads input on a goroutine of its own, until a batch has its end
// set or ctx ends.
func readBatches(ctx context.Context, input io.Reader, options jsonl.Options) <-chan *lineBatch {
	b := &batcher{input: input, filling: &lineBatch{}, full: make(chan *lineBatch), stopped: ctx.Done()}
	go func() {
		lines := jsonl.NewReader(bufio.NewReaderSize(b, importBatchBytes), options)
		for ctx.Err() == nil {
			entry, err := lines.Next()
			if err != nil {
				b.filling.end = err
				b.send()
				return
			}
			b.add(entry, lines.Line())
		}
	}()
	return b.full
}

func (b *batcher) add(entry jsonl.Entry, line int) {
	ops, bytes := entry.Cost()
	if b.filling.ops+ops > kv.MaxBatchOps || b.filling.bytes+bytes > importBatchBytes {
		b.send()
	}
	b.filling.entries = append(b.filling.entries, entry)
	b.filling.ops += ops
	b.filling.bytes += bytes
	b.filling.lastLine = line
}

func (b *batcher) Read(p []byte) (int, error) {
	if len(b.filling.entries) > 0 {
		b.send()
	}
	return b.input.Read(p)
}

func (b *batcher) send() {
	select {
	case b.full <- b.filling:
	case <-b.stopped:
	}
	b.filling = &lineBatch{}
}
