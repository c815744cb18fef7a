package link

import (
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// feedFramesPerPage favours the feed over a seed's scan. The scan can wait, but a
// feed that is not kept up with is trimmed, and the seed starts again.
const feedFramesPerPage = 3

// phase is what a stream ships.
//
//	unseeded ─beginSeed─► scanning ─endScan─► catchingUp ─reachHead─► following
//
// A stream starts in whichever phase the receiver's cursor shows, and loseFeed
// takes it back to the first from any other.
type phase int

const (
	// unseeded means that the feed alone cannot bring the receiver up to date.
	unseeded phase = iota
	// scanning ships the tree's rows, and the feed between pages of them.
	scanning
	// catchingUp ships what entered the feed during the scan. The seed ends with that.
	catchingUp
	// following ships the feed.
	following
)

// pace is when a stream ships next. In any pace, a change to the tree brings a permit.
type pace int

const (
	// ready asks for a permit.
	ready pace = iota
	// resting becomes ready at restUntil.
	resting
	// idle has shipped all that there is, and needs no timer.
	idle
	// holding ships nothing until the manifest of the held shipment is answered.
	holding
)

// stream is one accepted attempt of a shipper.
type stream struct {
	// own is the tree as it was when the attempt was accepted.
	own *messages.TreeState
	reader
	// stamped is set if its cursors have stamps, which release 1 does not know.
	stamped bool

	phase phase
	// scanKey is the last row that the seed has shipped. It is nil outside a seed.
	scanKey []byte
	// feedFrames counts the frames from the feed since the last page of the scan.
	feedFrames int

	pace      pace
	restUntil time.Time
	held      *shipment

	// sent is where the receiver will be once all in flight is applied, and
	// confirmed where it is known to be.
	sent, confirmed *messages.Cursor
	inFlight        []flight
	// sequence counts the shipments. Once there is one, sentAt and marked are the last one's.
	sequence uint64
	sentAt   time.Time
	marked   *messages.Mark
	// skippedBytes is how much of the feed has been left out since the last shipment.
	skippedBytes int
	// offered is the dictionary that was last offered.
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

func newStream(own *messages.TreeState, cursor *messages.Cursor, stamped bool) *stream {
	st := &stream{own: own, stamped: stamped, sent: cursor, confirmed: cursor}
	st.position, st.time, st.stamp = cursor.GetPosition(), cursor.GetTime(), cursor.GetStamp()
	switch {
	case cursor == nil:
		st.phase = unseeded
	case cursor.ScanKey != nil:
		st.phase, st.scanKey = scanning, cursor.ScanKey
	default:
		st.phase = following
	}
	return st
}

// loseFeed follows the trimming of records that the stream had yet to read.
func (st *stream) loseFeed() { st.phase = unseeded }

// beginSeed starts a scan, and leaves to the feed whatever changes from now on.
func (st *stream) beginSeed(tree *messages.TreeState) {
	st.phase, st.scanKey, st.reader = scanning, []byte{}, reader{position: tree.Head, time: tree.HeadTime, stamp: tree.HeadStamp}
}

func (st *stream) scannedThrough(row []byte) { st.scanKey, st.feedFrames = row, 0 }

func (st *stream) endScan() { st.phase = catchingUp }

// reachHead follows the taking of the feed's last record, with no scan under way.
func (st *stream) reachHead() { st.phase, st.scanKey, st.pace = following, nil, idle }

func (st *stream) proceed() { st.pace = ready }

func (st *stream) isFull() bool { return len(st.inFlight) >= maxInFlight }

// restIfWithin rests for what is left of a gap after the last shipment, and reports whether any is.
func (st *stream) restIfWithin(gap time.Duration, now time.Time) bool {
	if st.sequence == 0 || now.Sub(st.sentAt) >= gap {
		return false
	}
	st.pace, st.restUntil = resting, st.sentAt.Add(gap)
	return true
}

func (st *stream) wake(now time.Time) {
	if st.pace == resting && !now.Before(st.restUntil) {
		st.proceed()
	}
}

func (st *stream) hold(next *shipment) { st.pace, st.held = holding, next }

func (st *stream) release() (held *shipment) {
	held, st.held, st.pace = st.held, nil, ready
	return held
}

// launch counts a shipment as in flight.
func (st *stream) launch(next *shipment, payloadBytes int, now time.Time) {
	st.sequence++
	st.inFlight = append(st.inFlight, flight{st.sequence, next.after, max(next.bytes, payloadBytes), next.stamp, now})
	st.sent, st.marked, st.skippedBytes, st.sentAt = next.after, next.mark, 0, now
}

// acknowledged takes the acceptance of a shipment, and so of all before it. It
// returns the last of those, if any was in flight.
func (st *stream) acknowledged(sequence uint64) (landed flight, ok bool) {
	for ; len(st.inFlight) > 0 && st.inFlight[0].sequence <= sequence; st.inFlight = st.inFlight[1:] {
		landed, ok, st.confirmed = st.inFlight[0], true, st.inFlight[0].after
	}
	return landed, ok
}

// isOutdatedBy reports whether the tree is no longer the one that the receiver accepted.
func (st *stream) isOutdatedBy(tree *messages.TreeState) bool {
	return tree.Incarnation != st.own.Incarnation || tree.Mode != st.own.Mode ||
		tree.Pairing.GetRound() != st.own.Pairing.Round || tree.Pairing.GetPeerIncarnation() != st.own.Pairing.PeerIncarnation
}

func (st *stream) scanIsDue() bool {
	return st.phase == scanning && (len(st.backlog) == 0 || st.feedFrames >= feedFramesPerPage)
}

// isNews reports whether a mark would tell the receiver anything.
func (st *stream) isNews(mark *messages.Mark) bool {
	return st.position != st.sent.Position || st.marked == nil || st.marked.Cursor.GetPosition() != mark.Cursor.GetPosition()
}

// seeded reports whether no seed is due, under way or still on the wire.
func (st *stream) seeded() bool {
	return st.confirmed != nil && st.confirmed.ScanKey == nil && st.phase == following &&
		!slices.ContainsFunc(st.inFlight, func(f flight) bool { return f.after.ScanKey != nil })
}

func (st *stream) cursor() *messages.Cursor {
	cursor := &messages.Cursor{Incarnation: st.own.Incarnation, Position: st.position, Time: st.time, ScanKey: st.scanKey}
	if st.stamped {
		cursor.Stamp = st.stamp
	}
	return cursor
}

func (st *stream) inFlightBytes() (bytes uint64) {
	for _, f := range st.inFlight {
		bytes += uint64(f.bytes)
	}
	if st.pace == holding {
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
	if st.pace == holding {
		return through, st.held.stamp
	}
	if len(st.backlog) > 0 {
		oldestStamp = st.backlog[0].Stamp
	}
	return st.position, oldestStamp
}
