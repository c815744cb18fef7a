package main

import (
	"bufio"
	"context"
	"io"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

// importBatchBytes makes a sync's cost negligible, yet keeps other clients'
// writes from waiting long. With one more pair it is still within kv.MaxBatchBytes.
const importBatchBytes = 1 << 20

// lineBatch is consecutive lines of an import.
type lineBatch struct {
	kv.Batch
	lastLine int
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
func readBatches(ctx context.Context, input io.Reader, keyField string) <-chan *lineBatch {
	b := &batcher{input: input, filling: &lineBatch{}, full: make(chan *lineBatch), stopped: ctx.Done()}
	go func() {
		lines := jsonl.NewReader(bufio.NewReaderSize(b, importBatchBytes), keyField)
		for ctx.Err() == nil {
			pair, err := lines.Next()
			if err != nil {
				b.filling.end = err
				b.send()
				return
			}
			b.filling.Put(pair.Key, pair.Value)
			b.filling.lastLine = pair.Line
			if b.filling.Len() == kv.MaxBatchOps || b.filling.Size() >= importBatchBytes {
				b.send()
			}
		}
	}()
	return b.full
}

func (b *batcher) Read(p []byte) (int, error) {
	if b.filling.Len() > 0 {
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
