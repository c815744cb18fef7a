package codec

import (
	"github.com/klauspost/compress/dict"
	"github.com/klauspost/compress/zstd"
)

const (
	trainedDictionaryBytes = 32 << 10
	// These bound the time and memory that training takes, whatever it is given.
	maxSampleBytes   = 16 << 10
	maxTrainingBytes = 1 << 20
	minSamples       = 16
	// A dictionary costs both sites memory, so a slight gain is not enough.
	minGainPercent = 5
	// The id inside a trained dictionary is fixed, because the frame's id is derived
	// from the finished bytes. This is the lowest that zstd does not reserve.
	innerDictionaryID = 1 << 15
)

// Train makes a dictionary of up to 32 KiB for frames like sample, of which it
// reads the names and the records. It trains on every other record, and returns
// false unless the rest, each in a frame of its own, come out at least 5% smaller
// than with plain zstd. The dictionary's id follows from its fingerprint.
//
// It needs 16 records and does well with several hundred; it stops reading after
// 1 MiB. It takes a good part of a second, so keep it off a path that must not
// stall. Two runs need not give the same dictionary.
func (c *Codec) Train(sample *Frame) (*Dictionary, bool) {
	training, trial := splitSamples(sample)
	if len(training)+len(trial) < minSamples {
		return nil, false
	}
	data, err := dict.BuildZstdDict(training, dict.Options{
		MaxDictSize: trainedDictionaryBytes, HashBytes: 6, ZstdDictID: innerDictionaryID,
		ZstdDictCompat: true, ZstdLevel: zstd.EncoderLevelFromZstd(c.options.ZstdLevel),
	})
	if err != nil {
		return nil, false // The samples have too little in common, or too much.
	}
	d, err := NewDictionary(trainedID(fnv64(data)), data)
	if err != nil {
		return nil, false
	}
	with, without := sentBytes(trial, d.zstd.at(c.options.ZstdLevel)), sentBytes(trial, c.zstd)
	if with*100 > without*(100-minGainPercent) {
		return nil, false
	}
	return d, true
}

// splitSamples makes the tails of one-record frames, which gain the most.
func splitSamples(sample *Frame) (training, trial [][]byte) {
	total := 0
	for i, record := range sample.Records {
		one := Frame{Tree: sample.Tree, Origin: sample.Origin, Records: [][]byte{record[:min(len(record), maxSampleBytes)]}}
		size, err := one.tailBytes()
		if total += size; err != nil || total > maxTrainingBytes {
			break
		}
		tail := make([]byte, size)
		one.putTail(tail)
		if i%2 == 0 {
			training = append(training, tail)
		} else {
			trial = append(trial, tail)
		}
	}
	return training, trial
}

func sentBytes(tails [][]byte, compressor Compressor) (total int) {
	var block []byte
	for _, tail := range tails {
		size := len(tail)
		var err error
		if block, err = compressor.Compress(block[:0], tail); err == nil {
			size = min(size, 2*lengthBytes+len(block))
		}
		total += size
	}
	return total
}
