package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/gossip"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

var errStopped = errors.New("the node has stopped")

// life is one run of a node's actors, and their actors.Host.
type life struct {
	engine    *Engine
	id        uint64
	siteID    uint64
	transport *transport.Transport
	actors    *actors.Node
	// storage is nil in the lobby.
	storage *storage
	gossip  atomic.Pointer[gossip.Gossip]

	// ctx ends with the life, and its cause says why.
	ctx     context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	close   func() error

	news    atomic.Pointer[messages.Announcement]
	replies waiters[*messages.Reply]
	reports waiters[*messages.Report]
	// rosters and stamps wait for the worker that writes the label.
	rosters chan *messages.Membership
	stamps  chan *messages.Stamp
	retired chan struct{}

	snapshots snapshots
	pipes     pipes
}

// beginLife starts the life that the directory calls for. ended is why the last
// one did, if there was one.
func (e *Engine) beginLife(ended error) error {
	l := &life{
		engine: e, rosters: make(chan *messages.Membership, 1), stamps: make(chan *messages.Stamp, 1), retired: make(chan struct{}, 1),
		pipes: pipes{open: map[uint64]*transport.Pipe{}},
	}
	l.close = sync.OnceValue(l.dismantle)
	l.news.Store(new(messages.Announcement))
	machines, err := e.BeginLife(l.directory(), ended, rand.Uint64(), time.Now)
	if err != nil {
		return err
	}
	if machines.Storage == nil {
		// Storage that was opened and found damaged has been closed again.
		l.storage = nil
		l.ctx, l.end = context.WithCancelCause(context.Background())
	}
	l.id, l.siteID, l.transport = machines.ID, machines.SiteID, e.transport.Load()

	l.actors = actors.Start(machines, l.transport, l)
	e.life.Store(l)
	l.actors.Tell(rules.Election, new(messages.Tick))
	l.transport.SetHandler(l)
	if l.storage != nil {
		l.workers.Go(l.tendLabel)
	}
	if l.storage != nil && !e.Rules.Witness {
		l.workers.Go(l.tendChecks)
	}
	return nil
}

// dismantle stops all that the life started.
func (l *life) dismantle() error {
	l.end(errStopped)
	l.transport.SetHandler(nil)
	l.engine.reigns.begin(nil) // At once, for the actors may be stuck in a dead disk.
	l.actors.Stop()
	l.engine.reigns.begin(nil)
	l.snapshots.stop()
	l.pipes.stop()
	var err error
	if l.storage != nil {
		err = l.storage.close()
	}
	l.workers.Wait()
	return err
}

// meta returns nil in the lobby.
func (l *life) meta() *messages.StateMeta {
	if l.storage == nil {
		return nil
	}
	return l.storage.Meta()
}

func (l *life) inTouch() bool {
	news := l.news.Load()
	return news.Serving || news.Primary != nil
}

func (l *life) tellElection(m proto.Message) { l.actors.Tell(rules.Election, m) }

// Fail implements actors.Host.
func (l *life) Fail(err error) { l.end(err) }

// Handle implements actors.Host.
func (l *life) Handle(message proto.Message) {
	switch m := message.(type) {
	case *messages.Reply:
		l.replies.resolve(m.Id, m)
	case *messages.Report:
		l.reports.resolve(m.Query, m)
	case *messages.Announcement:
		l.news.Store(m)
		if !m.Serving {
			l.engine.reigns.begin(nil)
			return
		}
		l.engine.reigns.begin(&messages.Fence{SiteId: l.siteID, Term: m.Term})
		l.engine.onServed.Do(func() { close(l.engine.served) })
	case *messages.DialLink:
		l.dialLink(m)
	case *messages.LinkTraffic:
		l.pipes.with(m.Connection, func(pipe *transport.Pipe) { pipe.Send(m.Message) })
	case *messages.HangUp:
		l.pipes.with(m.Connection, (*transport.Pipe).HangUp)
	case *messages.Membership:
		// At once, so that nothing of a new level leaves on an older peer's connection.
		l.transport.Require(m.Level)
		// Only the latest matters, and only the election actor sends.
		select {
		case <-l.rosters:
		default:
		}
		l.rosters <- m
	case *messages.Stamp:
		l.stamps <- m // The election actor asks for one at a time.
	case *messages.SendSnapshot:
		l.startSnapshot(m)
	case *messages.CancelSnapshot:
		l.snapshots.cancel(m.Id)
	case *messages.Retired:
		wake.Signal(l.retired)
	case *messages.Halt:
		l.end(actors.Halted{Halt: m})
	}
}
