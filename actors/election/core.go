package election

import (
	"fmt"
	"math/rand/v2"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxAppendBytes = 4 << 20
	// What may be sent to one follower and not yet acknowledged. It is half of
	// the transport's queue, so a slow follower makes raft wait, not drop.
	maxInflightBytes   = 16 << 20
	maxInflightAppends = 1024
	dataTailBytes      = 16 << 20
	witnessTailBytes   = 256 << 10
)

// Core is the election rules of a site's member.
type Core struct {
	cfg    Config
	out    rules.Outbox
	now    time.Time
	jitter *rand.Rand

	raft *raft.RawNode
	log  *logView
	// term, lead and state mirror raft's, as of its latest Ready.
	term, lead uint64
	state      raft.StateType

	// roster is the latest membership heard of. It can be ahead of agreed, the
	// one that raft goes by, which is nil until the node has been seeded.
	roster, agreed *messages.Membership
	self           *messages.Member
	peers          []*peer
	notices        notices

	disk     disk
	applier  applier
	reads    reads
	campaign campaign
	levels   levels
	// primary is nil unless raft has made this node the leader.
	primary *primary
	outlook outlook

	nextHeartbeat time.Time
	// heartbeatNow is set by news that should not wait for the next heartbeat.
	heartbeatNow bool
	retireBy     time.Time
	retiring     bool
	// removedAt is when this node learnt that the roster no longer lists it.
	removedAt time.Time
	halted    bool
	snapshots uint64
}

// NewCore returns the rules of a member, which stored.Roster must list.
func NewCore(now time.Time, cfg Config, stored Stored, log LogReader) (*Core, error) {
	tailBytes := dataTailBytes
	if cfg.Witness {
		tailBytes = witnessTailBytes
	}
	c := &Core{
		cfg: cfg, now: now, nextHeartbeat: now,
		jitter: rand.New(rand.NewPCG(cfg.Boot, cfg.ID)),
		log:    newLogView(stored, log, tailBytes),
		agreed: stored.Meta.GetMembership(),
	}
	c.levels.stamp, c.applier.meta = cfg.Format, stored.Meta
	c.applier.synced = c.applied()
	c.disk.start(now, stored)
	if stored.Torn {
		c.notices.torn(now, cfg.Name, stored.Last)
	}
	c.term = c.disk.hard.term
	c.adoptRoster(stored.Roster)
	c.adoptRoster(c.agreed)

	var err error
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID: cfg.ID, Storage: storage{c.log, c}, Applied: c.applied(), Logger: quietRaft{},
		// Only a primary ticks, once a heartbeat. Followers' timers are in
		// campaign.go: raft's own take their jitter from outside any seed.
		HeartbeatTick: 1, ElectionTick: max(2, int(cfg.Election/cfg.Heartbeat)),
		PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
		AsyncStorageWrites: true,
		MaxSizePerMsg:      maxAppendBytes, MaxCommittedSizePerReady: maxInflightBytes,
		MaxInflightBytes: maxInflightBytes, MaxInflightMsgs: maxInflightAppends,
	})
	if err != nil {
		return nil, fmt.Errorf("start raft: %w", err)
	}
	return c, nil
}

// storage completes the log's view as a raft.Storage.
type storage struct {
	*logView
	core *Core
}

func (s storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	hard := s.core.disk.hard
	return &raftpb.HardState{Term: &hard.term, Vote: &hard.vote, Commit: &hard.commit}, confState(s.core.agreed), nil
}

func (s storage) Snapshot() (*raftpb.Snapshot, error) {
	return toRaftSnapshot(s.core.applier.meta.Applied, s.core.agreed), nil
}

// Step implements rules.Machine.
func (c *Core) Step(now time.Time, message proto.Message) {
	if c.halted {
		return
	}
	c.advanceClock(now)
	switch m := message.(type) {
	case *messages.PeerMessage:
		c.receive(m)
	case *messages.PeerNews:
		c.hearNews(m)
	case *messages.Propose:
		c.propose(m)
	case *messages.LogSynced:
		c.logSynced(m)
	case *messages.Applied:
		c.entriesApplied(m)
	case *messages.StateSynced:
		c.applier.synced, c.applier.syncAsked = m.Through, false
	case *messages.Call:
		c.call(m)
	case *messages.SnapshotProgress:
		c.snapshotProgressed(m)
	case *messages.SnapshotStaged:
		c.snapshotStaged(m)
	case *messages.Stamp:
		c.stamped(m)
	case *messages.StatusQuery:
		c.outlook.queries = append(c.outlook.queries, m.Id)
	case *messages.Retire:
		c.retire()
	}
}

// Flush implements rules.Machine.
func (c *Core) Flush(now time.Time) []rules.Effect {
	if c.halted {
		return c.out.Take()
	}
	c.advanceClock(now)
	beat := !now.Before(c.nextHeartbeat)
	if beat {
		c.nextHeartbeat = now.Add(c.cfg.Heartbeat)
	}
	c.drainRaft()
	c.judgePeers()
	if c.primary != nil {
		c.govern(beat)
	} else {
		c.seekPrimary()
	}
	c.drainRaft()
	c.askReads()
	c.drainRaft()
	if c.primary != nil {
		c.releaseToWitnesses(beat)
		c.reportProgress()
	}
	c.answerReads()
	c.startApply()
	c.startLogWrite()
	c.trimLog()
	c.tendStamp()
	c.publish(beat)
	c.finishLeaving()
	return c.out.Take()
}

// Deadline implements rules.Machine.
func (c *Core) Deadline() time.Time {
	if c.halted {
		return time.Time{}
	}
	deadline := rules.Earliest(c.nextHeartbeat, c.campaign.next)
	for _, p := range c.peers {
		if !p.suspected {
			deadline = rules.Earliest(deadline, p.silentSince.Add(c.cfg.Timeout))
		}
	}
	return deadline
}

// advanceClock forgives peers the time for which this node was itself frozen or
// starved: their heartbeats are probably waiting in its sockets.
func (c *Core) advanceClock(now time.Time) {
	if gap := now.Sub(c.now); gap > 2*c.cfg.Heartbeat {
		for _, p := range c.peers {
			p.silentSince = p.silentSince.Add(gap - c.cfg.Heartbeat)
		}
		c.disk.busySince = c.disk.busySince.Add(gap - c.cfg.Heartbeat)
		c.applier.busySince = c.applier.busySince.Add(gap - c.cfg.Heartbeat)
	}
	c.now = now
}

func (c *Core) call(call *messages.Call) {
	switch request := call.Request.(type) {
	case *messages.Call_Barrier:
		c.reads.waiting = append(c.reads.waiting, call)
	case *messages.Call_Failover:
		c.answer(call, c.failover(request.Failover.To))
	case *messages.Call_MemberChange:
		if refusal := c.changeMember(call, request.MemberChange); refusal != nil {
			c.answer(call, refusal)
		}
	default:
		c.answer(call, refuse(messages.Code_INVALID, "%s runs a release that does not know this request", c.cfg.Name))
	}
}

func (c *Core) answer(call *messages.Call, reply *messages.Reply) {
	c.out.Answer(c.roster.SiteId, c.cfg.ID, call, reply)
}

func refuse(code messages.Code, format string, args ...any) *messages.Reply {
	return &messages.Reply{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// send addresses a message to a member.
func (c *Core) send(to *peer, m *messages.PeerMessage) {
	c.sendTo(to.Id, to.address, m)
}

func (c *Core) sendTo(id uint64, address string, m *messages.PeerMessage) {
	m.SiteId, m.From, m.To = c.roster.SiteId, c.cfg.ID, id
	c.out.Send(address, m)
}

func (c *Core) halt(kind messages.Halt_Kind, format string, args ...any) {
	c.halted = true
	c.out.Tell(rules.Host, &messages.Halt{Kind: kind, Reason: fmt.Sprintf(format, args...)})
}
