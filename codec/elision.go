package codec

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// ValueLookup returns the value that a receiver's tree holds under key, if any.
type ValueLookup func(key []byte) (value []byte, found bool, err error)

// NewManifest lists f's values of at least minValueBytes, for the receiver to say
// which it holds. With no entries it is not worth sending. A value no longer than
// its hash is never listed.
func NewManifest(f *Frame, minValueBytes int) (*messages.Manifest, error) {
	manifest := &messages.Manifest{Tree: f.Tree}
	err := f.eachElidable(func(_ int, r *messages.Record) error {
		if len(r.Value) >= minValueBytes {
			hash := sha256.Sum256(r.Value)
			manifest.Entries = append(manifest.Entries, &messages.ManifestEntry{Key: bytes.Clone(r.Key), ValueHash: hash[:]})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return manifest, nil
}

// AnswerManifest says which of the values in a manifest the receiver holds. An
// error from lookup is returned as it is.
func AnswerManifest(manifest *messages.Manifest, lookup ValueLookup) (*messages.ManifestReply, error) {
	reply := &messages.ManifestReply{}
	for i, entry := range manifest.GetEntries() {
		value, found, err := lookup(entry.GetKey())
		if err != nil {
			return nil, err
		}
		if found && hashesTo(value, entry.GetValueHash()) {
			reply.Held = append(reply.Held, uint32(i))
		}
	}
	return reply, nil
}

// Elide returns a frame like f in which the values that the receiver holds have
// given way to their hashes. It leaves f whole, to be sent if that one is refused.
func Elide(f *Frame, manifest *messages.Manifest, reply *messages.ManifestReply) (*Frame, error) {
	entries := manifest.GetEntries()
	held := make(map[string][]byte)
	for _, i := range reply.GetHeld() {
		if uint64(i) >= uint64(len(entries)) {
			return nil, refuse(ErrMalformed, "the reply names entry %d of a manifest that has %d", i, len(entries))
		}
		held[string(entries[i].GetKey())] = entries[i].GetValueHash()
	}
	elided := *f
	elided.Records = slices.Clone(f.Records)
	err := f.eachElidable(func(i int, r *messages.Record) (err error) {
		if hash, ok := held[string(r.Key)]; ok && hashesTo(r.Value, hash) {
			r.Value, r.ValueHash = nil, hash
			elided.Records[i], err = AppendRecord(nil, r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &elided, nil
}

// RestoreValue gives an elided record its value back from the receiver's tree, and
// leaves any other record alone. Call it as the record is applied: it fails with
// [ErrValueChanged] if the value is no longer there.
func RestoreValue(r *messages.Record, lookup ValueLookup) error {
	if r.Value != nil || len(r.ValueHash) == 0 {
		return nil
	}
	value, found, err := lookup(r.Key)
	if err != nil {
		return err
	}
	if !found || !hashesTo(value, r.ValueHash) {
		return refuse(ErrValueChanged, "the value elided from the write at time %d is no longer held", r.Time)
	}
	if value == nil {
		value = []byte{}
	}
	r.Value, r.ValueHash = value, nil
	return nil
}

// eachElidable visits the puts whose hash could stand for their value. Only a
// key's first record counts: by a later one, the receiver holds something else.
func (f *Frame) eachElidable(visit func(i int, r *messages.Record) error) error {
	if f.Mode != messages.Mode_MODE_LWW {
		return nil
	}
	seen := make(map[string]bool, len(f.Records))
	var r messages.Record
	for i := range f.Records {
		if err := f.Record(i, &r); err != nil {
			return err
		}
		if seen[string(r.Key)] {
			continue
		}
		seen[string(r.Key)] = true
		if r.Kind == messages.Record_PUT && len(r.Value) > sha256.Size {
			if err := visit(i, &r); err != nil {
				return err
			}
		}
	}
	return nil
}

func hashesTo(value, hash []byte) bool {
	sum := sha256.Sum256(value)
	return bytes.Equal(sum[:], hash)
}
