package codec

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/heliograph-kv/heliograph/messages"
)

// MaxDictionaryBytes is the size of the largest dictionary, 1 MiB.
const MaxDictionaryBytes = 1 << 20

const (
	minDictionaryBytes  = 8
	zstdDictionaryMagic = "\x37\xa4\x30\xec"
)

// Dictionary is a zstd dictionary under an id. It never changes. It keeps the
// state that makes it quick to use, so make each one once.
type Dictionary struct {
	id          uint32
	fingerprint uint64
	data        []byte
	zstd        *zstdFamily
}

// NewDictionary copies data, which is a dictionary as "zstd --train" writes it, or
// any other bytes that resemble the records. The id is not 0. Those of trained
// dictionaries have the top bit set, so a host's should be below 1<<31.
func NewDictionary(id uint32, data []byte) (*Dictionary, error) {
	switch {
	case id == 0:
		return nil, refuse(ErrMalformed, "dictionary id 0, which means none")
	case len(data) < minDictionaryBytes:
		return nil, refuse(ErrMalformed, "dictionary %d has %d bytes; the least is %d", id, len(data), minDictionaryBytes)
	case len(data) > MaxDictionaryBytes:
		return nil, refuse(ErrTooLarge, "dictionary %d has %d bytes; the limit is %d", id, len(data), MaxDictionaryBytes)
	}
	d := &Dictionary{id: id, fingerprint: fnv64(data), data: bytes.Clone(data)}
	if !bytes.HasPrefix(data, []byte(zstdDictionaryMagic)) {
		d.zstd = newZstd(zstd.WithEncoderDictRaw(0, d.data), zstd.WithDecoderDictRaw(0, d.data))
		return d, nil
	}
	if _, err := zstd.InspectDictionary(d.data); err != nil {
		return nil, refuse(ErrMalformed, "dictionary %d: %w", id, err)
	}
	d.zstd = newZstd(zstd.WithEncoderDict(d.data), zstd.WithDecoderDicts(d.data))
	return d, nil
}

// ID is the number by which a frame names the dictionary.
func (d *Dictionary) ID() uint32 { return d.id }

// Fingerprint is the FNV-1a 64 of the dictionary's bytes.
func (d *Dictionary) Fingerprint() uint64 { return d.fingerprint }

// Offer returns a copy of a trained dictionary, to send or to store.
func (d *Dictionary) Offer() *messages.DictionaryOffer {
	return &messages.DictionaryOffer{Id: d.id, Fingerprint: d.fingerprint, Data: bytes.Clone(d.data)}
}

// AcceptOffer returns the trained dictionary in an offer. Its id and fingerprint
// must follow from its bytes, so a peer cannot take over one of the host's ids.
func AcceptOffer(offer *messages.DictionaryOffer) (*Dictionary, error) {
	d, err := NewDictionary(offer.GetId(), offer.GetData())
	switch {
	case err != nil:
		return nil, err
	case d.fingerprint != offer.Fingerprint:
		return nil, refuse(ErrMalformed, "dictionary %d is offered with the fingerprint %016x, but its bytes give %016x", d.id, offer.Fingerprint, d.fingerprint)
	case d.id != trainedID(d.fingerprint):
		return nil, refuse(ErrMalformed, "a dictionary is offered with the id %d, but its fingerprint gives %d", d.id, trainedID(d.fingerprint))
	}
	return d, nil
}

func trainedID(fingerprint uint64) uint32 {
	return uint32(fingerprint>>32) ^ uint32(fingerprint) | 1<<31
}

// DictionaryProvider is the dictionaries that one end holds, which may change at
// any time. It must be safe for concurrent use.
type DictionaryProvider interface {
	// Lookup returns the dictionary with that id, or nil. It is called for each frame.
	Lookup(id uint32) *Dictionary
	// All returns every dictionary, in any order. The codec does not change the slice.
	All() []*Dictionary
}

// Dictionaries is a fixed [DictionaryProvider]. Of two with one id, the first counts.
type Dictionaries []*Dictionary

// Lookup implements [DictionaryProvider].
func (s Dictionaries) Lookup(id uint32) *Dictionary {
	if i := slices.IndexFunc(s, func(d *Dictionary) bool { return d.id == id }); i >= 0 {
		return s[i]
	}
	return nil
}

// All implements [DictionaryProvider].
func (s Dictionaries) All() []*Dictionary { return s }
