package actors

import (
	"log/slog"
	"time"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/actors/role"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// Settings is what a node's machines are made from, in each of its lives.
type Settings struct {
	// Rules lacks what each life supplies: the ID, the Boot and the Format.
	Rules election.Config
	// Links lacks the site, the node and the source, likewise.
	Links link.Config

	// Site is the name that was asked for, if any.
	Site      string
	WantsVote bool
	// FoundFrom is what the node would found its site from, if anything.
	FoundFrom Backup

	PendingBytes, FeedBytes  int64
	TombstoneAge, HistoryAge time.Duration

	Observer Observer
	Logger   *slog.Logger
}

// Backup identifies a backup.
type Backup struct {
	Checksum []byte
	Format   uint32
}

// Storage is a member's open log and state.
type Storage struct {
	Log    Log
	State  State
	Source link.Source
	Close  func() error
	// LogWasTorn is set if opening the log dropped its end.
	LogWasTorn bool
}

// Life is the machines of one life. [Start] runs them as actors, and a simulation
// runs them on a loop of its own.
type Life struct {
	// SiteID is 0 on a node that has never been a member.
	ID, SiteID uint64
	// Machines has one for each target before rules.Host.
	Machines [rules.Host]rules.Machine
	// Storage is nil in the lobby.
	Storage *Storage
}

// assemble is the one place where a node's machines are made.
func (s *Settings) assemble(config election.Config, roster *messages.Membership, elections rules.Machine, storage *Storage) *Life {
	life := &Life{ID: config.ID, SiteID: roster.GetSiteId(), Storage: storage}
	links, writer, applying := s.Links, new(logWriter), new(applier)
	links.SiteID, links.Self, links.Listens = life.SiteID, life.ID, config.Address != ""
	if storage != nil {
		links.Site, links.Source = roster.Site, storage.Source
		writer.log, applying.state = storage.Log, storage.State
	}
	life.Machines = [rules.Host]rules.Machine{
		rules.Election: elections,
		rules.Role: role.New(role.Config{
			SiteID: life.SiteID, Self: &messages.Peer{Id: life.ID, Address: config.Address}, Name: config.Name,
			MinCopies: config.MinCopies, MaxPendingBytes: int(s.PendingBytes), Patience: 2 * config.Election,
			FeedBytes: uint64(s.FeedBytes), TombstoneAge: s.TombstoneAge, HistoryAge: s.HistoryAge,
		}),
		rules.Links:     link.NewManager(links),
		rules.LogWriter: writer,
		rules.Applier:   applying,
		rules.Monitor:   &monitor{logger: s.Logger, observer: s.Observer},
	}
	return life
}

// TargetOfPeer returns the actor that a message from another node is for. It
// reaches only the one that expects its kind, whatever the sender would like.
func TargetOfPeer(m *messages.PeerMessage) rules.Target {
	if m.GetCall() != nil || m.GetReply() != nil {
		return rules.Role
	}
	return rules.Election
}

// TargetOfCall returns the actor that takes a call from the node's host.
func TargetOfCall(call *messages.Call) rules.Target {
	if call.GetBarrier() != nil {
		return rules.Election
	}
	return rules.Role
}

// TargetsOfNews returns the actors that must hear what the network has learnt.
func TargetsOfNews(news *messages.PeerNews) []rules.Target {
	if news.Kind == messages.PeerNews_DROPPED {
		return []rules.Target{rules.Election, rules.Role}
	}
	return []rules.Target{rules.Election}
}
