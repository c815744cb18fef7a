package cluster_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// s2Compressor is a codec.Compressor that costs less time than zstd, and saves fewer bytes.
type s2Compressor struct{ used atomic.Bool }

func (*s2Compressor) Compress(dst, src []byte) ([]byte, error) {
	return append(dst, s2.Encode(nil, src)...), nil
}

func (c *s2Compressor) Decompress(dst, block []byte) (int, error) {
	c.used.Store(true)
	// The block is another site's, so its size is checked before any memory is spent.
	if size, err := s2.DecodedLen(block); err != nil || size > len(dst) {
		return 0, errors.New("the block is damaged, or larger than its frame says")
	}
	inflated, err := s2.Decode(dst, block)
	return len(inflated), err
}

// Both sites register a compressor under one tag, and send with it.
func ExampleLinkConfig_compressor() {
	const tag = codec.FirstHostCompression
	compressor := new(s2Compressor)
	fmt.Println(shipGreeting(cluster.LinkConfig{
		Codec:       codec.Options{Compressors: map[codec.Compression]codec.Compressor{tag: compressor}},
		Compression: tag,
	}))
	fmt.Println("as s2:", compressor.used.Load())
	// Output:
	// west has 6000 bytes
	// as s2: true
}

// textEncoder is a codec.Encoder that writes an envelope as base64 text.
type textEncoder struct {
	codec.Protobuf
	used atomic.Bool
}

func (*textEncoder) ContentType() string { return "application/x-example+base64" }

func (e *textEncoder) Append(dst []byte, envelope *messages.Envelope) ([]byte, error) {
	binary, err := e.Protobuf.Append(nil, envelope)
	if err != nil {
		return dst, err
	}
	return base64.StdEncoding.AppendEncode(dst, binary), nil
}

func (e *textEncoder) Decode(text []byte) (*messages.Envelope, error) {
	e.used.Store(true)
	binary, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil, err
	}
	return e.Protobuf.Decode(binary)
}

// Both sites have an encoder, and send its envelopes in place of frames.
func ExampleLinkConfig_encoder() {
	encoder := new(textEncoder)
	fmt.Println(shipGreeting(cluster.LinkConfig{Encoder: encoder}))
	fmt.Println("as text:", encoder.used.Load())
	// Output:
	// west has 6000 bytes
	// as text: true
}

// shipGreeting writes a value at one site, and says what a linked one then has.
func shipGreeting(links cluster.LinkConfig) string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	east, west, stop := openLinkedSites(ctx, links)
	defer stop()

	_, err := east.Tree("notes").Put(ctx, "greeting", []byte(strings.Repeat("hello ", 1000)))
	check(err)
	check(east.WaitLink(ctx, "west"))
	entry, err := west.Tree("notes").Get(ctx, "greeting")
	check(err)
	return fmt.Sprintf("west has %d bytes", len(entry.Value))
}
