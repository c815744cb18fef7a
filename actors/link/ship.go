package link

import (
	"cmp"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// A frame is full at either; one record more may take it past the bytes.
	frameBytes   = 256 << 10
	frameRecords = 4096
	// With so many shipments unanswered, writes wait in the feed and go together. Otherwise
	// small ones could fill the window at a receiver that is slow to commit.
	maxInFlight = 256
	// A shipment with no records only moves the cursor or brings a mark, and costs
	// the other site a commit. It waits this long, or for this much to skip.
	lazyEvery = 200 * time.Millisecond
	lazyBytes = 128 << 10
	// minElidedBytes is the least value worth a round trip.
	minElidedBytes = 4 << 10
)

// ship uses a permit: it sends one shipment, if one is due.
func (s *Shipper) ship() {
	st := s.stream
	// The mark's cursor is read before the feed, so that the feed is known to
	// hold all that was written here until then.
	tree := s.state(false)
	if st.isOutdatedBy(tree) {
		s.retry("")
		return
	}
	if st.pace == holding || st.restIfWithin(s.terms.pause, s.now) {
		return
	}
	if st.proceed(); st.isFull() {
		return
	}
	if len(st.backlog) == 0 {
		switch page := must(s.Source.ReadFeed(s.tree, st.position, frameBytes)); {
		case page.Mode != st.own.Mode:
			return // The next permit finds the stream outdated.
		case page.Trimmed:
			st.loseFeed()
		default:
			st.fill(page)
		}
	}
	switch maxRecords := min(cmp.Or(s.terms.batchRecords, frameRecords), frameRecords); {
	case st.phase == unseeded:
		st.beginSeed(tree)
		first := &shipment{beginsSeed: true, after: st.cursor()}
		first.see(tree.Heard)
		s.dispatch(first)
	case st.scanIsDue():
		s.shipScan(maxRecords)
	default:
		s.shipFeed(tree, maxRecords)
	}
}

// shipFeed sends the next records of the feed, with a mark if they are its last.
func (s *Shipper) shipFeed(tree *messages.TreeState, maxRecords int) {
	st := s.stream
	if st.phase != following {
		// In a seed, the other site may still hold a write that lost here, and so is not in the feed.
		st.seen = max(st.seen, s.state(false).Heard)
	}
	taken, skipped := st.take(peer{st.own.Pairing.PeerIncarnation, s.peerLevel}, maxRecords, frameBytes)
	st.feedFrames, st.skippedBytes = st.feedFrames+1, st.skippedBytes+skipped
	next := &shipment{load: taken}
	due := len(taken.records) > 0 || st.skippedBytes >= lazyBytes
	if st.phase != scanning && st.position >= max(st.head, tree.Head) {
		next.mark = markOf(tree)
		endsSeed := st.phase == catchingUp
		st.reachHead()
		if due = due || endsSeed; !due && st.isNews(next.mark) {
			due = !st.restIfWithin(lazyEvery, s.now)
		}
	}
	if due {
		next.after = st.cursor()
		s.dispatch(next)
	}
}

// markOf says how far this site has come in the other's feed, unless it is being seeded.
func markOf(tree *messages.TreeState) *messages.Mark {
	if own := tree.Pairing.Cursor; own != nil && own.ScanKey == nil {
		return &messages.Mark{Cursor: own}
	}
	return new(messages.Mark)
}

// shipScan sends the next page of a seed's scan.
func (s *Shipper) shipScan(maxRecords int) {
	st := s.stream
	// A row is at least 32 bytes, which is how a limit on records becomes one on bytes.
	records, lastRow := s.seedPage(st.scanKey, min(frameBytes, 32*maxRecords+1))
	if lastRow == nil {
		st.endScan()
		return
	}
	st.scannedThrough(lastRow)
	heard := s.state(false).Heard // After the rows were read, so that it covers all that they may have replaced.
	// Only a register with many large values has a row that needs several frames.
	for len(records) > 0 && s.stage == accepted {
		var page load
		page.see(heard)
		for ; len(records) > 0 && page.bytes < 2*frameBytes; records = records[1:] {
			page.records, page.bytes = append(page.records, records[0]), page.bytes+len(records[0])
		}
		next := &shipment{load: page, after: st.cursor()}
		if len(records) > 0 {
			next.after.ScanKey = st.sent.ScanKey
		}
		s.dispatch(next)
	}
}

func (s *Shipper) seedPage(afterRow []byte, maxBytes int) (encoded [][]byte, lastRow []byte) {
	records, lastRow, err := s.Source.SeedPage(s.tree, s.stream.own.Mode, afterRow, maxBytes)
	for _, r := range must(records, err) {
		r.Leased = r.Leased && s.stream.own.Flow != messages.Flow_FLOW_TWO_WAY
		encoded = append(encoded, must(codec.AppendRecord(nil, r)))
	}
	return encoded, lastRow
}

func (s *Shipper) frameOf(next *shipment) *codec.Frame {
	return &codec.Frame{
		Version: s.terms.version.Version, Compression: s.terms.version.Compression,
		Tree: s.tree, Origin: s.Site, Mode: s.stream.own.Mode,
		Position: next.after.Position, BatchCount: next.batches, Records: next.records,
	}
}

// dispatch sends a shipment, or first asks which of its values the receiver holds.
func (s *Shipper) dispatch(next *shipment) {
	st, frame := s.stream, s.frameOf(next)
	if s.elide && !s.wholeOnce && frame.Mode == messages.Mode_MODE_LWW {
		if next.manifest = must(codec.NewManifest(frame, minElidedBytes)); len(next.manifest.Entries) > 0 {
			st.hold(next)
			s.send(&messages.LinkMessage{Attempt: s.attempts, Sequence: st.sequence + 1, Body: &messages.LinkMessage_Manifest{Manifest: next.manifest}})
			return
		}
	}
	s.transmit(next, frame)
}

func (s *Shipper) shipHeld(reply *messages.ManifestReply) {
	if s.stream.pace != holding {
		return
	}
	next := s.stream.release()
	if frame, err := codec.Elide(s.frameOf(next), next.manifest, reply); err != nil {
		s.retry(err.Error())
	} else {
		s.transmit(next, frame)
	}
}

func (s *Shipper) transmit(next *shipment, frame *codec.Frame) {
	st := s.stream
	if s.terms.dictionary != nil && !s.wholeOnce {
		frame.Compression, frame.DictionaryID = codec.CompressionZstdDictionary, s.terms.dictionary.ID()
	}
	payload, err := s.Codec.Append(nil, s.Encoder, frame)
	if err != nil {
		s.stuck = true
		s.retry("cannot encode a shipment: " + err.Error())
		return
	}
	if s.peerLevel == messages.FirstLevel || frame.Mode != messages.Mode_MODE_LWW {
		next.seen = nil
	}
	s.send(&messages.LinkMessage{
		Attempt: s.attempts, Sequence: st.sequence + 1, Round: st.own.Pairing.Round, BeginsSeed: next.beginsSeed, Seen: next.seen,
		Body: &messages.LinkMessage_Shipment{Shipment: &messages.Shipment{Payload: payload, Before: st.sent, After: next.after, Mark: next.mark}},
	})
	st.launch(next, len(payload), s.now)
	if len(next.records) > 0 {
		s.wholeOnce = false
		s.tally(next, frame, payload)
		s.train(len(next.records))
	}
}

func (s *Shipper) tally(sent *shipment, frame *codec.Frame, payload []byte) {
	raw := 0
	for _, record := range frame.Records {
		raw += len(record)
	}
	c := s.counts
	c.Records, c.RawBytes, c.WireBytes = c.Records+uint64(len(frame.Records)), c.RawBytes+uint64(raw), c.WireBytes+uint64(len(payload))
	c.ElidedBytes += uint64(sent.bytes - raw)
	if header, _ := codec.ReadHeader(payload); header.Compression == codec.CompressionZstdDictionary {
		c.WithDictionary++
	} else {
		c.WithoutDictionary++
	}
}
