package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/heliograph-kv/heliograph/codec"
)

// maxPayloadBytes is a frame with a tail at the codec's default ceiling.
const maxPayloadBytes = 64<<20 + 36

type frameCommand struct {
	Inspect frameInspectCommand `cmd:"" help:"Print a replication frame or envelope, or say where it is broken."`
}

type frameInspectCommand struct {
	File       string          `arg:"" help:"A file with one frame or envelope, or - for standard input."`
	Dictionary dictionaryFiles `placeholder:"ID=FILE" help:"A zstd dictionary that the frame may need."`
	Full       bool            `help:"Print long keys, values and deltas whole."`
}

func (c *frameInspectCommand) Run(ctx context.Context) error {
	_, err := interruptibly(ctx, func() (struct{}, error) { return struct{}{}, c.inspect() })
	return err
}

func (c *frameInspectCommand) inspect() error {
	dictionaries, err := c.Dictionary.load()
	if err != nil {
		return err
	}
	decoder, err := codec.New(codec.Options{Dictionaries: dictionaries})
	if err != nil {
		return err
	}
	data, err := readAtMost(c.File, maxPayloadBytes, "frame")
	if err != nil {
		return err
	}

	printer := framePrinter{out: bufio.NewWriter(os.Stdout), full: c.Full}
	switch header, isFrame := codec.ReadHeader(data); {
	case isFrame:
		err = printer.frame(decoder, header, data)
	case bytes.HasPrefix(data, []byte("HLGF")):
		err = fmt.Errorf("byte %d: it ends inside a frame's header", len(data))
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		err = printer.envelope(codec.JSON{}, data)
	default:
		err = printer.envelope(codec.Protobuf{}, data)
	}
	// What was read before a fault is worth seeing too.
	if flushErr := printer.out.Flush(); err == nil {
		return flushErr
	}
	return fmt.Errorf("inspect %s: %w", c.File, err)
}

func readAtMost(name string, limit int, what string) ([]byte, error) {
	input, err := openInput(name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	data, err := io.ReadAll(io.LimitReader(input, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than any %s, at over %d bytes", input.Name(), what, limit)
	}
	return data, err
}
