package cluster_test

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestRollingUpgradeOfTheWireVersion(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a b w", inMemory, func(m *member) { m.config.Links.Codec.Versions.Current = 4 })
	counted, loads := new(tally), []*load(nil)
	for _, s := range []*site{east, west} {
		client := s.dial()
		counted.start(s, client.Counters("counters"))
		loads = append(loads, s.startLoad(1, 64, client.Tree("t")))
	}
	upgrade := func(s *site) {
		for _, m := range s.members {
			s.pair()
			m.close()
			m.config.Links.Codec.Versions.Current = 5
			m.start().awaitReady()
			east.awaitShipping(west, "t", kv.LinkStreaming, "")
			west.awaitShipping(east, "t", kv.LinkStreaming, "")
		}
	}
	upgrade(east)
	east.awaitShipping(west, "counters", kv.LinkBlocked, "wire version 4")
	if east.linkMetric("wire_version_negotiated", west) != 4 || east.linkMetric("wire_version_downgrade_active", west) != 1 ||
		east.awaitPrimary().metric(`heliograph_wire_version_down_stamp_total{peer="west",reason="blocked_crdt_mode",tree="counters"}`) == 0 {
		t.Fatal("the metrics do not show the older peer")
	}
	upgrade(west)
	awaitSameAndExact(east, west, counted, loads...)
	if east.shipping(west, "t").WireVersion != 5 || east.linkMetric("wire_version_downgrade_active", west) != 0 {
		t.Fatal("the link is still at the older version")
	}
	if blocked := regexp.MustCompile(`"tree blocked".* tree=(\w+).*`).FindAllStringSubmatch(east.log.String()+west.log.String(), -1); len(blocked) == 0 ||
		slices.ContainsFunc(blocked, func(line []string) bool { return line[1] != "counters" }) {
		t.Fatalf("the counters alone should have paused: %q", blocked)
	}
}

func order(i int) string {
	return fmt.Sprintf(`{"order":%d,"status":"awaiting payment","currency":"EUR","warehouse":"Rotterdam","carrier":"parcel post"}`, i*37)
}

func orders(from, to int) *kv.Batch {
	batch := new(kv.Batch)
	for i := from; i < to; i++ {
		batch.Put(fmt.Sprint(i), []byte(order(i)))
	}
	return batch
}

// hostDictionary trains a dictionary on some orders, and gives it the id 7.
func hostDictionary(t *testing.T, first int) codec.Dictionaries {
	sample := &codec.Frame{Tree: "t", Origin: "east"}
	for i := range 200 {
		encoded, err := codec.AppendRecord(nil, &messages.Record{Key: fmt.Append(nil, i), Value: []byte(order(first + i))})
		must(t, err)
		sample.Records = append(sample.Records, encoded)
	}
	trainer, err := codec.New(codec.Options{})
	must(t, err)
	trained, _ := trainer.Train(sample)
	dictionary, err := codec.NewDictionary(7, trained.Offer().Data)
	must(t, err)
	return codec.Dictionaries{dictionary}
}

func (s *site) dictionaryBatches(kind string) float64 {
	return s.awaitPrimary().metric(fmt.Sprintf(`heliograph_dictionary_batches_total{dictionary=%q,peer="west",tree="t"}`, kind))
}

func TestNewPrimaryWithoutTheDictionaryGetsPlainZstd(t *testing.T) {
	t.Parallel()
	agreed := hostDictionary(t, 0)
	for outcome, mirrors := range map[string]codec.Dictionaries{"unknown": nil, "fingerprint_mismatch": hostDictionary(t, 1000)} {
		t.Run(outcome, func(t *testing.T) {
			n := newNetwork()
			configured := func(m *member) { m.config.Links.Codec.Dictionaries = agreed }
			east, west := n.newSite(t, "east", "a", configured), n.newSite(t, "west", "a b w", configured)
			linkBoth(east, west)
			east.lone().put("0", order(0))
			east.flush(west)
			with := east.dictionaryBatches("with_dictionary")
			if with == 0 || east.shipping(west, "t").Dictionary != 7 {
				t.Fatal("the dictionary is not in use")
			}

			p, m := west.pair()
			m.close()
			m.config.Links.Codec.Dictionaries = mirrors
			m.start().awaitReady()
			west.pair()
			p.kill()
			west.awaitPrimary()
			east.succeeds(east.lone().tree().Apply(east.ctx(), orders(1, 50)))
			east.flush(west)
			awaitHoldings(east.holdings(), west)
			if row := east.shipping(west, "t"); row.Dictionary != 0 || row.WireBytes*2 > row.RawBytes || east.dictionaryBatches("without_dictionary") == 0 ||
				east.lone().metric(fmt.Sprintf(`heliograph_dictionary_negotiation_total{outcome=%q,peer="west",tree="t"}`, outcome)) != 1 {
				t.Fatalf("the link did not fall back to plain zstd and count it: %+v", row)
			}
		})
	}
}

func TestTrainedDictionaryIsOfferedAndKept(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a", func(m *member) { m.config.Links.TrainDictionaries = true })
	e := east.lone()
	east.succeeds(e.tree().Apply(east.ctx(), orders(0, 500)))
	next := 500
	shipOne := func() uint32 {
		next++
		e.put(fmt.Sprint(next), order(next))
		east.flush(west)
		return east.shipping(west, "t").Dictionary
	}
	east.await("a trained dictionary", func() bool { return shipOne() != 0 })
	trained := shipOne()
	for _, s := range []*site{east, west} {
		s.lone().close()
		s.lone().config.Links.TrainDictionaries = false
		s.lone().start()
	}
	if shipOne() != trained || east.dictionaryBatches("without_dictionary") != 0 {
		t.Fatal("the dictionary did not outlast a restart of both sites")
	}
	awaitHoldings(east.holdings(), west)
}

func TestValueThatThePeerHoldsIsElided(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	link := east.linkTo(west, "*")
	link.Elide = true
	east.addLink(link)
	east.lone().fill(2)
	east.flush(west)
	before := east.linkMetric("link_wire_bytes_total", west)
	east.lone().fill(2)
	east.flush(west)
	if sent := east.linkMetric("link_wire_bytes_total", west) - before; sent > 1000 || east.linkMetric("link_elided_bytes_total", west) < 500<<10 {
		t.Fatalf("the same values again took %v bytes", sent)
	}
	if ours, theirs := east.lone().contents()["fill1"], west.lone().contents()["fill1"]; !sameEntry(ours, theirs) {
		t.Fatal("the elided write did not take effect")
	}
}

type countedEncoder struct {
	codec.Protobuf
	decoded *atomic.Int64
}

func (countedEncoder) ContentType() string { return "application/x-own" }

func (c countedEncoder) Decode(data []byte) (*messages.Envelope, error) {
	c.decoded.Add(1)
	return c.Protobuf.Decode(data)
}

type countedFlate struct{ decoded *atomic.Int64 }

func (countedFlate) Compress(dst, src []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w, _ := flate.NewWriter(out, flate.BestSpeed)
	_, err := w.Write(src)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func (c countedFlate) Decompress(dst, block []byte) (int, error) {
	c.decoded.Add(1)
	return io.ReadFull(flate.NewReader(bytes.NewReader(block)), dst)
}

func TestHostsOwnEncoderAndCompressor(t *testing.T) {
	t.Parallel()
	var decoded atomic.Int64
	for name, own := range map[string]option{
		"encoder": func(m *member) { m.config.Links.Encoder = countedEncoder{decoded: &decoded} },
		"compressor": func(m *member) {
			m.config.Links.Compression = codec.FirstHostCompression
			m.config.Links.Codec.Compressors = map[codec.Compression]codec.Compressor{codec.FirstHostCompression: countedFlate{&decoded}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork()
			east, west := n.newSite(t, "east", "a", own), n.newSite(t, "west", "a")
			east.succeeds(east.lone().tree().Apply(east.ctx(), orders(0, 50)))
			linkBoth(east, west)
			east.awaitShipping(west, "t", kv.LinkBlocked, "unsupported")

			west.lone().close()
			own(west.lone())
			decoded.Store(0)
			west.lone().start()
			if awaitHoldings(east.holdings(), west); decoded.Load() == 0 {
				t.Fatal("the host's code was not used")
			}
		})
	}
}
