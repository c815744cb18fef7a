package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// framePrinter lays out a frame or an envelope for a person.
type framePrinter struct {
	out  *bufio.Writer
	full bool
}

func (p framePrinter) field(name, format string, args ...any) {
	fmt.Fprintf(p.out, "%-12s %s\n", name, fmt.Sprintf(format, args...))
}

func (p framePrinter) frame(decoder *codec.Codec, h codec.Header, data []byte) error {
	p.field("frame", "version %d, %s", h.Version, count(len(data), "byte"))
	// Another version's header may mean something else.
	if h.Version >= codec.OldestWireVersion && h.Version <= codec.WireVersion {
		p.header(h)
	}
	var f codec.Frame
	if _, err := decoder.DecodeFrame(data, &f); errors.Is(err, codec.ErrUnknownDictionary) {
		return advised{err, fmt.Sprintf("Give the sender's dictionary, unchanged by any editor, with --dictionary %d=FILE.", h.DictionaryID)}
	} else if err != nil {
		return err
	}
	p.field("checksum", "good")
	p.field("tree", "%s", printable(f.Tree))
	p.field("origin", "%s", printable(f.Origin))

	const headerBytes, lengthBytes = 32, 4
	at, within := 2*lengthBytes+len(f.Tree)+len(f.Origin), " of the inflated tail"
	if h.Compression == codec.CompressionNone {
		at, within = at+headerBytes, ""
	}
	var r messages.Record
	for i, encoded := range f.Records {
		if err := f.Record(i, &r); err != nil {
			return fmt.Errorf("byte %d%s: %w", at, within, err)
		}
		p.record(i, &r)
		at += lengthBytes + len(encoded)
	}
	return nil
}

func (p framePrinter) header(h codec.Header) {
	p.field("records", "%d", h.RecordCount)
	p.field("batches", "%d", h.BatchCount)
	p.field("position", "%d", h.Position)
	p.field("mode", "%s", messages.Word(h.Mode))
	if h.Compression == codec.CompressionNone {
		p.field("compression", "none")
	} else {
		p.field("compression", "%v, %d bytes from %d", h.Compression, h.TailBytes, h.InflatedBytes)
	}
	if h.DictionaryID != 0 {
		p.field("dictionary", "%d", h.DictionaryID)
	}
}

func (p framePrinter) envelope(encoder codec.Encoder, data []byte) error {
	e, err := encoder.Decode(data)
	if err != nil {
		return fmt.Errorf("it does not begin with a frame's HLGF, and as %s: %w", encoder.ContentType(), err)
	}
	p.field("envelope", "version %d.%d, %s, %s", e.Version, e.MinorVersion, count(len(data), "byte"), encoder.ContentType())
	p.field("records", "%d", len(e.Records))
	p.field("tree", "%s", printable(e.Tree))
	p.field("origin", "%s", printable(e.Origin))
	for i, r := range e.Records {
		p.record(i, r)
	}
	return nil
}

func (p framePrinter) record(i int, r *messages.Record) {
	fmt.Fprintln(p.out)
	p.field(fmt.Sprint("record ", i), "%s", strings.ToLower(r.Kind.String()))
	if len(r.Key) > 0 {
		p.field("  key", "%s", p.quote(r.Key))
	}
	if r.Value != nil {
		p.field("  value", "%s", p.quote(r.Value))
	}
	if len(r.ValueHash) > 0 {
		p.field("  hash", "%x", r.ValueHash)
	}
	if len(r.Delta) > 0 {
		p.field("  delta", "%s", p.quote(r.Delta))
	}
	if r.Mode != messages.Mode_MODE_LWW {
		p.field("  mode", "%s", messages.Word(r.Mode))
	}
	p.field("  written", "%s by %016x", clockText(r.Time), r.Origin)
	if r.Deadline != 0 {
		p.field("  expires", "%s", clockText(r.Deadline))
	}
	if r.Prepared {
		p.field("  batch", "%d, prepared", r.BatchId)
	} else if r.BatchId != 0 {
		p.field("  batch", "%d", r.BatchId)
	}
}

func (p framePrinter) quote(data []byte) string {
	const shownBytes = 64
	if p.full || len(data) <= shownBytes {
		return fmt.Sprintf("%q", data)
	}
	return fmt.Sprintf("%q... (%d bytes)", data[:shownBytes], len(data))
}

func clockText(nanoseconds uint64) string {
	return time.Unix(int64(nanoseconds/1e9), int64(nanoseconds%1e9)).UTC().Format(time.RFC3339Nano)
}
