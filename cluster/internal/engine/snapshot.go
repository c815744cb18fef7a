package engine

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/messages"
)

// A snapshot has a connection of its own: an offer and the state's dump one way,
// then one byte back once all of it is on the receiver's disk.
const (
	maxOfferBytes = 1 << 10
	// snapshotPatience is how long a stream may stand still, at either end.
	snapshotPatience = 30 * time.Second
	// incoming stands for the one snapshot that a node receives at a time.
	incoming = 0
)

// snapshots is the streams that are under way, by the election actor's ids.
type snapshots struct {
	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
	stopped bool
	running sync.WaitGroup
	// lastFailure keeps a failure that recurs from filling the log.
	lastFailure string
}

// begin registers a stream in place of any with its id. If ok, call running.Done.
func (s *snapshots) begin(parent context.Context, id uint64) (ctx context.Context, ok bool) {
	s.cancel(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil, false
	}
	if s.cancels == nil {
		s.cancels = map[uint64]context.CancelFunc{}
	}
	ctx, s.cancels[id] = context.WithCancel(parent)
	s.running.Add(1)
	return ctx, true
}

func (s *snapshots) cancel(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.cancels[id]; cancel != nil {
		cancel()
		delete(s.cancels, id)
	}
}

// stop waits for the streams, whose life has ended.
func (s *snapshots) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.running.Wait()
}

func (l *life) snapshotFailed(ctx context.Context, doing string, err error) {
	l.engine.Metrics.Snapshot("failed")
	s := &l.snapshots
	s.mu.Lock()
	repeated := s.lastFailure == err.Error()
	s.lastFailure = err.Error()
	s.mu.Unlock()
	if !repeated && ctx.Err() == nil {
		l.engine.Logger.Warn("a snapshot failed, and will be tried again", "while", doing, "cause", err)
	}
}

func (l *life) startSnapshot(order *messages.SendSnapshot) {
	ctx, ok := l.snapshots.begin(l.ctx, order.Id)
	if !ok {
		return
	}
	go func() {
		defer l.snapshots.running.Done()
		defer l.snapshots.cancel(order.Id)
		outcome := &messages.SnapshotProgress{Id: order.Id, Stage: messages.SnapshotProgress_DELIVERED}
		if err := l.sendSnapshot(ctx, order); err != nil {
			outcome.Stage = messages.SnapshotProgress_FAILED
			l.snapshotFailed(ctx, "sending to "+order.To.Address, err)
		} else {
			l.engine.Metrics.Snapshot("sent")
		}
		l.tellElection(outcome)
	}()
}

func (l *life) sendSnapshot(ctx context.Context, order *messages.SendSnapshot) error {
	conn, err := l.transport.Open(ctx, order.To.Address, order.To.Id, transport.KindSnapshot)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	stream := impatient{conn}
	if _, err := protodelim.MarshalTo(stream, &messages.SnapshotOffer{SiteId: l.siteID, From: l.id, Term: order.Term}); err != nil {
		return err
	}
	dump, err := l.storage.Dump()
	if err != nil {
		return err
	}
	defer dump.Close()
	dump.Exempt() // There is one for each member at most, and the site needs it.
	var reportedAt time.Time
	err = dump.Stream(stream, dump.Level(), model.Once, func(bytes uint64, percent uint32) {
		if time.Since(reportedAt) >= l.engine.Rules.Heartbeat || percent == 100 {
			reportedAt = time.Now()
			l.tellElection(&messages.SnapshotProgress{Id: order.Id, Seeding: &messages.Seeding{SentBytes: bytes, Percent: percent}})
		}
	})
	if err == nil {
		_, err = io.ReadFull(stream, make([]byte, 1))
	}
	return err
}

func (l *life) receiveSnapshot(from uint64, conn net.Conn) {
	stream := impatient{conn}
	reader, offer := bufio.NewReader(stream), new(messages.SnapshotOffer)
	err := protodelim.UnmarshalOptions{MaxSize: maxOfferBytes}.UnmarshalFrom(reader, offer)
	if err != nil || offer.SiteId != l.siteID || offer.From != from || offer.Term < l.news.Load().Term {
		return
	}
	ctx, ok := l.snapshots.begin(l.ctx, incoming)
	if !ok {
		return
	}
	defer l.snapshots.running.Done()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	staged, err := l.storage.Stage(reader)
	if err != nil {
		l.snapshotFailed(ctx, "receiving", err)
		return
	}
	l.tellElection(&messages.SnapshotStaged{Stage: l.storage.keepStage(staged), Offer: offer, Meta: staged.Summary().Meta})
	_, _ = stream.Write([]byte{1}) // If it is lost, the sender finds out from the log.
}

// impatient gives each read and each part of a write its own deadline, so a slow
// stream may take as long as it needs and a dead one is given up.
type impatient struct{ conn net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(snapshotPatience)); err != nil {
		return 0, err
	}
	return c.conn.Read(p)
}

func (c impatient) Write(p []byte) (written int, err error) {
	const partBytes = 64 << 10
	for written < len(p) && err == nil {
		if err = c.conn.SetWriteDeadline(time.Now().Add(snapshotPatience)); err == nil {
			var n int
			n, err = c.conn.Write(p[written:min(len(p), written+partBytes)])
			written += n
		}
	}
	return written, err
}
