package main

import (
	"fmt"
	"math"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/codec"
)

// linkFlags mirrors cluster.LinkConfig.
type linkFlags struct {
	TombstoneAge time.Duration `group:"Links" placeholder:"DURATION" help:"The least time for which a linked tree remembers a delete. Default: 72h."`
	ClockBound   time.Duration `group:"Links" placeholder:"DURATION" help:"How far in the future another site's writes may be before they wait. Default: 1m."`

	WireVersion       uint32 `group:"Wire format" placeholder:"N" help:"The newest frame version to send, accept and advertise: 4 or 5. Default: 5."`
	WireFloor         uint32 `group:"Wire format" placeholder:"N" help:"The version for a site that names none. Default: --wire-version."`
	WireMinimum       uint32 `group:"Wire format" placeholder:"N" help:"Pause, and log an error, if a site's version is below this. Default: 1."`
	NoWireNegotiation bool   `group:"Wire format" help:"Send --wire-version, whatever the other site speaks."`
	Encoder           string `group:"Wire format" enum:"protobuf,json" default:"protobuf" help:"How to encode records: ${enum}. JSON is for debugging, and is not compressed."`

	Compression               string          `group:"Compression" enum:"zstd,none" default:"zstd" help:"How to compress frames: ${enum}."`
	CompressionLevel          int             `group:"Compression" placeholder:"N" help:"The zstd level, from 1 to 22. Default: 3."`
	MinCompressSize           size            `group:"Compression" placeholder:"SIZE" help:"Send a smaller frame as it is. Default: 512B."`
	MinDictionaryCompressSize size            `group:"Compression" placeholder:"SIZE" help:"The same, when a dictionary applies. Default: 64B."`
	MaxInflatedSize           size            `group:"Compression" placeholder:"SIZE" help:"Refuse a frame that would inflate to more. Default: 64MiB."`
	Dictionary                dictionaryFiles `group:"Compression" placeholder:"ID=FILE" help:"A zstd dictionary, used with sites that have the same one."`
	TrainDictionaries         bool            `group:"Compression" help:"Train a dictionary for each linked tree, and offer it to the other site."`
}

// validate names the flags where package codec could only name its fields.
func (f *linkFlags) validate() error {
	if f.CompressionLevel < 0 || f.CompressionLevel > 22 {
		return fmt.Errorf("--compression-level must be from 1 to 22, not %d", f.CompressionLevel)
	}
	if max(f.MinCompressSize, f.MinDictionaryCompressSize, f.MaxInflatedSize) > math.MaxInt32 {
		return fmt.Errorf("--min-compress-size, --min-dictionary-compress-size and --max-inflated-size can be at most %d bytes", math.MaxInt32)
	}
	return nil
}

func (f *linkFlags) config() (cluster.LinkConfig, error) {
	config := cluster.LinkConfig{
		TombstoneAge: f.TombstoneAge, ClockBound: f.ClockBound,
		Uncompressed: f.Compression == "none", TrainDictionaries: f.TrainDictionaries,
		Codec: codec.Options{
			Versions: codec.VersionPolicy{
				Current: f.WireVersion, Floor: f.WireFloor, Minimum: f.WireMinimum, DisableNegotiation: f.NoWireNegotiation,
			},
			ZstdLevel: f.CompressionLevel, MaxInflatedBytes: int(f.MaxInflatedSize),
			MinCompressBytes: int(f.MinCompressSize), MinDictionaryCompressBytes: int(f.MinDictionaryCompressSize),
		},
	}
	if f.Encoder == "json" {
		config.Encoder = codec.JSON{}
	}
	var err error
	config.Codec.Dictionaries, err = f.Dictionary.load()
	return config, err
}
