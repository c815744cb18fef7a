package link

import (
	"cmp"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// A frame is full at either; one record more may take it past the bytes.
	frameBytes   = 256 << 10
	frameRecords = 4096
	// feedFramesPerPage favours the feed over a seed's scan. The scan can wait, but
	// a feed that is not kept up with is trimmed, and the seed starts again.
	feedFramesPerPage = 3
	// A shipment with no records only moves the cursor or brings a mark, and costs
	// the other site a commit. It waits this long, or for this much to skip.
	lazyEvery = 200 * time.Millisecond
	lazyBytes = 128 << 10
	// minElidedBytes is the least value worth a round trip.
	minElidedBytes = 4 << 10
)

// stream is one accepted attempt of a shipper.
type stream struct {
	// own is the tree as it was when the attempt was accepted.
	own *messages.TreeState
	reader
	// sent is where the receiver will be once all in flight is applied, and
	// confirmed where it is known to be.
	sent, confirmed *messages.Cursor
	inFlight        []flight
	sequence        uint64
	// held waits for the answer to its manifest.
	held *shipment

	// scanKey is not nil during a seed; scanning is set until its scan has ended.
	scanKey    []byte
	scanning   bool
	feedFrames int

	// marked is the last shipment's mark.
	marked       *messages.Mark
	skippedBytes int
	lastAt       time.Time
	// dueAt is when there will be something to send with no news; zero for never.
	dueAt   time.Time
	offered uint32
}

type flight struct {
	sequence uint64
	after    *messages.Cursor
	bytes    int
	// stamp is 0 for a shipment with nothing from the feed.
	stamp  uint64
	sentAt time.Time
}

type shipment struct {
	load
	after      *messages.Cursor
	mark       *messages.Mark
	beginsSeed bool
	manifest   *messages.Manifest
}

func newStream(own *messages.TreeState, cursor *messages.Cursor) *stream {
	return &stream{
		own: own, sent: cursor, confirmed: cursor, dueAt: time.Unix(0, 1),
		reader:  reader{position: cursor.GetPosition(), time: cursor.GetTime()},
		scanKey: cursor.GetScanKey(), scanning: cursor.GetScanKey() != nil,
	}
}

func (st *stream) seeding() bool { return st.scanKey != nil }

// seeded reports whether no seed is due, under way or still on the wire.
func (st *stream) seeded() bool {
	return st.confirmed != nil && st.confirmed.ScanKey == nil && !st.seeding() &&
		!slices.ContainsFunc(st.inFlight, func(f flight) bool { return f.after.ScanKey != nil })
}

func (st *stream) cursor() *messages.Cursor {
	return &messages.Cursor{Incarnation: st.own.Incarnation, Position: st.position, Time: st.time, ScanKey: st.scanKey}
}

func (st *stream) inFlightBytes() (bytes uint64) {
	for _, f := range st.inFlight {
		bytes += uint64(f.bytes)
	}
	if st.held != nil {
		bytes += uint64(st.held.bytes)
	}
	return bytes
}

// progress returns the position through which the receiver lacks nothing, and
// when the oldest record that it lacks was written, if that has been read.
func (st *stream) progress() (through, oldestStamp uint64) {
	through = st.confirmed.GetPosition()
	for _, f := range st.inFlight {
		if f.stamp != 0 {
			return through, f.stamp
		}
		through = f.after.Position
	}
	if st.held != nil {
		return through, st.held.stamp
	}
	if len(st.backlog) > 0 {
		oldestStamp = st.backlog[0].Stamp
	}
	return st.position, oldestStamp
}

// acknowledged takes the acceptance of a shipment, and so of all before it.
func (st *stream) acknowledged(sequence uint64, s *Shipper) {
	for ; len(st.inFlight) > 0 && st.inFlight[0].sequence <= sequence; st.inFlight = st.inFlight[1:] {
		st.confirmed, s.roundTrip = st.inFlight[0].after, s.now.Sub(st.inFlight[0].sentAt)
	}
}

// ship uses a permit: it sends one shipment, if one is due.
func (s *Shipper) ship() {
	st := s.stream
	// The mark's cursor is read before the feed, so that the feed is known to
	// hold all that was written here until then.
	now := s.state(false)
	if now.Incarnation != st.own.Incarnation || now.Mode != st.own.Mode || now.Pairing.GetRound() != st.own.Pairing.Round ||
		now.Pairing.GetPeerIncarnation() != st.own.Pairing.PeerIncarnation {
		s.retry("")
		return
	}
	if resume := st.lastAt.Add(s.terms.pause); st.held != nil || s.now.Before(resume) {
		st.dueAt = resume
		return
	}
	st.dueAt = s.now
	maxRecords := min(cmp.Or(s.terms.batchRecords, frameRecords), frameRecords)

	if len(st.backlog) == 0 {
		page := must(s.Source.ReadFeed(s.tree, st.position, frameBytes))
		if page.Mode != st.own.Mode {
			return
		}
		if page.Trimmed || st.sent == nil {
			st.reader, st.scanKey, st.scanning = reader{position: now.Head, time: now.HeadTime}, []byte{}, true
			s.dispatch(&shipment{beginsSeed: true, after: st.cursor()})
			return
		}
		st.fill(page)
	}
	if st.scanning && (len(st.backlog) == 0 || st.feedFrames >= feedFramesPerPage) {
		s.shipScan(maxRecords)
		return
	}

	taken, skipped := st.take(st.own.Pairing.PeerIncarnation, maxRecords, frameBytes)
	st.feedFrames, st.skippedBytes = st.feedFrames+1, st.skippedBytes+skipped
	next := &shipment{load: taken}
	urgent := len(taken.records) > 0 || st.skippedBytes >= lazyBytes
	if st.position >= max(st.head, now.Head) && !st.scanning {
		next.mark = new(messages.Mark)
		if own := now.Pairing.Cursor; own != nil && own.ScanKey == nil {
			next.mark.Cursor = own
		}
		// A seed ends at the first mark after its scan.
		urgent, st.scanKey, st.dueAt = urgent || st.seeding(), nil, time.Time{}
	}
	news := st.position != st.sent.Position || st.marked == nil || st.marked.Cursor.GetPosition() != next.mark.GetCursor().GetPosition()
	switch lazyAt := st.lastAt.Add(lazyEvery); {
	case urgent || (news && next.mark != nil && !s.now.Before(lazyAt)):
		next.after = st.cursor()
		s.dispatch(next)
	case news && next.mark != nil:
		st.dueAt = lazyAt
	}
}

// shipScan sends the next page of a seed's scan.
func (s *Shipper) shipScan(maxRecords int) {
	st := s.stream
	// A row is at least 32 bytes, which is how a limit on records becomes one on bytes.
	records, lastRow := s.seedPage(st.scanKey, min(frameBytes, 32*maxRecords+1))
	if st.feedFrames, st.scanning = 0, lastRow != nil; !st.scanning {
		return
	}
	st.scanKey = lastRow
	// Only a register with many large values has a row that needs several frames.
	for len(records) > 0 {
		var page load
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
			st.held = next
			s.send(&messages.LinkMessage{Attempt: s.attempts, Sequence: st.sequence + 1, Body: &messages.LinkMessage_Manifest{Manifest: next.manifest}})
			return
		}
	}
	s.transmit(next, frame)
}

func (s *Shipper) shipHeld(reply *messages.ManifestReply) {
	next := s.stream.held
	if next == nil {
		return
	}
	s.stream.held, s.stream.dueAt = nil, s.now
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
	st.sequence++
	s.send(&messages.LinkMessage{
		Attempt: s.attempts, Sequence: st.sequence, Round: st.own.Pairing.Round, BeginsSeed: next.beginsSeed,
		Body: &messages.LinkMessage_Shipment{Shipment: &messages.Shipment{Payload: payload, Before: st.sent, After: next.after, Mark: next.mark}},
	})
	st.inFlight = append(st.inFlight, flight{st.sequence, next.after, max(next.bytes, len(payload)), next.stamp, s.now})
	st.sent, st.marked, st.skippedBytes, st.lastAt = next.after, next.mark, 0, s.now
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
