package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/actors/role"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/gossip"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/cluster/internal/watch"
	"github.com/heliograph-kv/heliograph/messages"
)

var errStopped = errors.New("the node has stopped")

// haltError is the cause of a life that its own rules ended.
type haltError struct{ *messages.Halt }

func (h haltError) Error() string { return cmp.Or(h.Reason, "the node is starting") }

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
	rosters chan *messages.Membership
	retired chan struct{}

	snapshots snapshots
	pipes     pipes
}

// beginLife starts the life that the directory calls for. damage is what the
// last one found wrong with it.
func (e *Engine) beginLife(damage string) error {
	identity := e.dir.Identity()
	roster := identity.Membership
	if roster != nil && e.Site != "" && e.Site != roster.Site {
		return fmt.Errorf("the directory belongs to site %q, not %q: to rename a site, restore its backup into a new one", roster.Site, e.Site)
	}
	l := &life{
		engine: e, id: identity.Id, siteID: roster.GetSiteId(), transport: e.transport.Load(),
		rosters: make(chan *messages.Membership, 1), retired: make(chan struct{}, 1),
		pipes: pipes{open: map[uint64]*transport.Pipe{}},
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.close = sync.OnceValue(l.dismantle)
	l.news.Store(new(messages.Announcement))
	config := e.Rules
	config.ID, config.Boot = identity.Id, rand.Uint64()|1

	parts := actors.Parts{Network: l.transport, Host: l, Observer: e.Metrics, Logger: e.Logger}
	var err error
	if damage == "" && election.Listed(roster, l.id) != nil {
		if parts.Election, err = l.openMember(config, roster); errors.Is(err, datadir.ErrCorrupt) {
			return e.beginLife(err.Error())
		}
		parts.Log, parts.State = l.storage, l.storage
	} else {
		parts.Election, err = e.lobby(config, roster, damage)
	}
	if err != nil {
		return err
	}
	parts.Role = role.New(role.Config{
		SiteID: l.siteID, Self: &messages.Peer{Id: l.id, Address: config.Address}, Name: config.Name,
		MinCopies: config.MinCopies, MaxPendingBytes: int(e.PendingBytes), Patience: 2 * config.Election,
		FeedBytes: uint64(e.FeedBytes), TombstoneAge: e.TombstoneAge,
	})
	links := e.Links
	links.SiteID, links.Self, links.Listens = l.siteID, l.id, e.Listener != nil
	if l.storage != nil {
		links.Site, links.Source = roster.Site, l.storage
	}
	parts.Links = link.NewManager(links)

	l.actors = actors.Start(parts)
	e.life.Store(l)
	l.actors.Tell(rules.Election, new(messages.Tick))
	l.transport.SetHandler(l)
	if l.storage != nil {
		l.workers.Go(l.followRoster)
	}
	return nil
}

func (e *Engine) lobby(config election.Config, former *messages.Membership, damage string) (*election.Lobby, error) {
	applicant := election.Applicant{
		Site: cmp.Or(former.GetSite(), e.Site), WantsVote: e.WantsVote, Backup: e.backup, Former: former, Damage: damage,
	}
	if e.mayFound() {
		applicant.Site = cmp.Or(applicant.Site, "default")
	}
	otherCopies := 0
	for _, m := range former.GetMembers() {
		if m.Id != config.ID && m.Voter && !m.Witness {
			otherCopies++
		}
	}
	if damage != "" && otherCopies == 0 {
		return nil, fmt.Errorf("%s; no other voter has a copy, so the directory is left as it is: restore a backup into an empty one", damage)
	}
	return election.NewLobby(time.Now(), config, applicant), nil
}

func (l *life) openMember(config election.Config, roster *messages.Membership) (core *election.Core, err error) {
	if l.storage, err = l.engine.openStorage(l.Fail); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.storage.close())
		}
	}()
	l.storage.watches = watch.NewHub(l.storage.State, l.inTouch)
	if err := l.engine.Dictionaries.load(l.storage.State); err != nil {
		return nil, err
	}
	stored, err := l.storage.recovered()
	if err != nil {
		return nil, err
	}
	if applied := stored.Meta.Membership; applied != nil && applied.SiteId != roster.SiteId {
		return nil, errors.New("a forced recovery of this directory was cut short: run it again")
	}
	stored.Roster = roster
	if config.Address == "" && len(roster.Members) > 1 {
		return nil, fmt.Errorf("%s is one of %d members of site %q, so it needs a peer address to listen on", config.Name, len(roster.Members), roster.Site)
	}
	return election.NewCore(time.Now(), config, stored, l.storage.log)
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
		// Only the latest matters, and only the election actor sends.
		select {
		case <-l.rosters:
		default:
		}
		l.rosters <- m
	case *messages.SendSnapshot:
		l.startSnapshot(m)
	case *messages.CancelSnapshot:
		l.snapshots.cancel(m.Id)
	case *messages.Retired:
		select {
		case l.retired <- struct{}{}:
		default:
		}
	case *messages.Halt:
		l.end(haltError{m})
	}
}
