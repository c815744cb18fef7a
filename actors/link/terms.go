package link

import (
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// offerSequence marks an offer, and its answer, apart from the shipments.
	offerSequence = math.MaxUint64
	// A tree is sampled once it has shipped this many records, and again each
	// time that has doubled until a dictionary is worth keeping.
	firstTrainingRecords = 256
	trainingSampleBytes  = 512 << 10
)

// terms is how a shipper sends, as the receiver's latest acknowledgement allows.
type terms struct {
	version codec.VersionDecision
	// dictionary is nil unless both ends hold it.
	dictionary *codec.Dictionary
	// negotiated and outcome are the last dictionary negotiation's.
	negotiated uint32
	outcome    codec.DictionaryOutcome

	batchRecords int
	pause        time.Duration

	shipped, trainAt uint64
}

// negotiate refreshes the terms from an acknowledgement, and may pause the shipper.
func (s *Shipper) negotiate(ack *messages.Ack, mode messages.Mode) {
	t := &s.terms
	t.batchRecords, t.pause = int(ack.GetBatchRecords()), time.Duration(ack.GetPauseMs())*time.Millisecond

	before := t.version
	t.version = codec.NegotiateVersion(s.Versions, ack, mode, s.Compression)
	if reason := t.version.Reason; reason != "" && (t.version.Paused || t.version != before) {
		countLabel(&s.counts.DownStamps, string(reason))
	}
	if !t.version.Paused {
		s.negotiateDictionary(ack)
		return
	}
	reason := fmt.Sprintf("the link is at wire version %d, which cannot carry a %s tree: upgrade both sites", t.version.Version, messages.Word(mode))
	if t.version.BelowMinimum {
		reason = fmt.Sprintf("%s speaks wire version %d, which is below this site's minimum", s.peer, t.version.Version)
		if !before.BelowMinimum {
			s.note(slog.LevelError, "the other site is too old", reason)
		}
	}
	s.retry(reason)
}

func (s *Shipper) negotiateDictionary(ack *messages.Ack) {
	t := &s.terms
	t.dictionary = nil
	ours, trained := s.Source.DictionaryFor(s.tree)
	if t.version.Compression != codec.CompressionZstd || s.sendsEnvelopes() || (ours == nil && len(ack.DictionaryIds) == 0) {
		return
	}
	var id uint32
	if ours != nil {
		id = ours.ID()
	}
	outcome := codec.NegotiateDictionary(ours, ack)
	if outcome != t.outcome || id != t.negotiated {
		t.outcome, t.negotiated = outcome, id
		countLabel(&s.counts.DictionaryOutcomes, string(outcome))
		if outcome == codec.DictionaryFingerprintMismatch {
			s.note(slog.LevelWarn, "not using a dictionary", fmt.Sprintf("the two sites have different bytes under the id %d", id))
		}
	}
	if outcome == codec.DictionaryMatched {
		t.dictionary = ours
	} else if trained && s.stream.offered != id {
		s.stream.offered = id
		s.send(&messages.LinkMessage{Attempt: s.attempts, Sequence: offerSequence, Body: &messages.LinkMessage_Offer{Offer: ours.Offer()}})
	}
}

func (s *Shipper) sendsEnvelopes() bool {
	return s.Encoder != nil && s.Encoder.ContentType() != codec.ContentTypeProtobuf
}

// train gives the tree a dictionary, once it has shipped enough to be worth one.
// It holds up this tree alone.
func (s *Shipper) train(shipped int) {
	t := &s.terms
	if t.shipped += uint64(shipped); !s.Train || t.shipped < max(t.trainAt, firstTrainingRecords) {
		return
	}
	t.trainAt = 2 * t.shipped
	if _, trained := s.Source.DictionaryFor(s.tree); trained || t.version.Compression != codec.CompressionZstd || s.sendsEnvelopes() {
		return
	}
	sample, _ := s.seedPage(nil, trainingSampleBytes)
	if dictionary, worthIt := s.Codec.Train(&codec.Frame{Tree: s.tree, Origin: s.Site, Records: sample}); worthIt {
		stored := &messages.StoredDictionary{Id: dictionary.ID(), Data: dictionary.Offer().Data, Tree: s.tree}
		s.submit(&messages.LinkStep{Step: &messages.LinkStep_Dictionary{Dictionary: stored}})
	}
}
