package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/heliograph-kv/heliograph/codec"
)

// maxPayloadBytes is a frame with a tail at the codec's default ceiling.
const maxPayloadBytes = 64<<20 + 36

type frameCommand struct {
	Inspect frameInspectCommand `cmd:"" help:"Print a replication frame or envelope, or say where it is broken."`
}

type frameInspectCommand struct {
	File       string           `arg:"" help:"A file with one frame or envelope, or - for standard input."`
	Dictionary []dictionaryFile `placeholder:"ID=FILE" help:"A zstd dictionary that the frame may need."`
	Full       bool             `help:"Print long keys, values and deltas whole."`
}

type dictionaryFile struct {
	id   uint32
	path string
}

func (d *dictionaryFile) UnmarshalText(text []byte) error {
	number, path, _ := strings.Cut(string(text), "=")
	id, err := strconv.ParseUint(number, 10, 32)
	if err != nil || id == 0 || path == "" {
		return fmt.Errorf("%q is not ID=FILE, with an id from 1 to 4294967295", text)
	}
	*d = dictionaryFile{uint32(id), path}
	return nil
}

func (d dictionaryFile) load() (*codec.Dictionary, error) {
	data, err := readAtMost(d.path, codec.MaxDictionaryBytes, "dictionary")
	if err != nil {
		return nil, err
	}
	dictionary, err := codec.NewDictionary(d.id, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.path, err)
	}
	return dictionary, nil
}

func (c *frameInspectCommand) Run(ctx context.Context) error {
	_, err := interruptibly(ctx, func() (struct{}, error) { return struct{}{}, c.inspect() })
	return err
}

func (c *frameInspectCommand) inspect() error {
	var dictionaries codec.Dictionaries
	for _, file := range c.Dictionary {
		dictionary, err := file.load()
		if err != nil {
			return err
		}
		dictionaries = append(dictionaries, dictionary)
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
