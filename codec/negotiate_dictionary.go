package codec

import (
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// DictionaryOutcome says whether a peer holds a dictionary. Its text is a metric's label.
type DictionaryOutcome string

const (
	// DictionaryMatched is a peer that holds it.
	DictionaryMatched DictionaryOutcome = "matched"
	// DictionaryFingerprintMismatch is a peer with other bytes under its id. Log
	// one warning that names the id.
	DictionaryFingerprintMismatch DictionaryOutcome = "fingerprint_mismatch"
	// DictionaryFellBack is a peer that holds only others.
	DictionaryFellBack DictionaryOutcome = "fell_back"
	// DictionaryUnknown is a peer that advertises none.
	DictionaryUnknown DictionaryOutcome = "unknown"
)

// Compression returns what to ask of a [Frame] after this outcome.
func (o DictionaryOutcome) Compression() Compression {
	if o == DictionaryMatched {
		return CompressionZstdDictionary
	}
	return CompressionZstd
}

// NegotiateDictionary decides whether to use ours for the peer whose latest
// acknowledgement is ack. It never fails: every outcome but a match means plain
// zstd. Either argument may be nil.
func NegotiateDictionary(ours *Dictionary, ack *messages.Ack) DictionaryOutcome {
	ids, pairs := ack.GetDictionaryIds(), ack.GetDictionaryFingerprints()
	if len(ids) == 0 && len(pairs) == 0 {
		return DictionaryUnknown
	}
	if ours == nil {
		return DictionaryFellBack
	}
	i := slices.IndexFunc(pairs, func(pair *messages.DictionaryFingerprint) bool { return pair.GetId() == ours.id })
	switch {
	case i >= 0 && pairs[i].Fingerprint == ours.fingerprint, len(pairs) == 0 && slices.Contains(ids, ours.id):
		return DictionaryMatched
	case i >= 0:
		return DictionaryFingerprintMismatch
	}
	return DictionaryFellBack
}
