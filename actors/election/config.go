package election

import (
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// maxMembers bounds the roster, and with it the size of heartbeats.
const maxMembers = 32

// Config is what a node knows about itself before it hears from any other.
type Config struct {
	ID   uint64
	Name string
	// Address is where peers reach this node.
	Address string
	// API is the URL of the node's HTTP API, if it has a port for that.
	API string
	// Etcd, which may be nil, returns the URL at which the node now speaks etcd's protocol, and the tree that it serves.
	Etcd    func() (url, tree string)
	Version string
	// Boot is random, and new at each start. It also seeds the election jitter.
	Boot    uint64
	Witness bool
	// MaxLevel is the highest level that the node takes part in, and Format is its
	// directory's stamp as the life begins.
	MaxLevel, Format uint32

	// Founders maps names to addresses; Join is further addresses to call on.
	Founders map[string]string
	Join     []string

	Priority  int32
	MinCopies uint32
	LogBytes  int64
	Timing
}

// Timing is how soon a node acts on silence.
type Timing struct {
	Heartbeat time.Duration
	// Timeout is the silence after which a peer is suspected, and the delay
	// after which a disk is stalled or a follower out of sync.
	Timeout time.Duration
	// Election is the least wait after a split vote.
	Election time.Duration
	// StandbyAfter is how long a witness has failed before a standby replaces it.
	StandbyAfter time.Duration
	// CatchUpWrites is the lag beyond which an out-of-sync member is recovering.
	CatchUpWrites uint64
}

// IsFounder reports whether the node founds a site if it finds itself empty.
func (c *Config) IsFounder() bool {
	_, listed := c.Founders[c.Name]
	return listed && len(c.Join) == 0
}

// seeds returns the configured addresses of other nodes, in a fixed order.
func (c *Config) seeds() []string {
	seeds := slices.Clone(c.Join)
	for _, name := range slices.Sorted(maps.Keys(c.Founders)) {
		if name != c.Name {
			seeds = append(seeds, c.Founders[name])
		}
	}
	return seeds
}

func (c *Config) etcd() (url string, treeSum uint32) {
	if c.Etcd == nil {
		return "", 0
	}
	url, tree := c.Etcd()
	return url, crc32.ChecksumIEEE([]byte(tree))
}

// heartbeat returns the part of a heartbeat that the configuration settles.
func (c *Config) heartbeat(now time.Time) *messages.Heartbeat {
	etcd, etcdTree := c.etcd()
	return &messages.Heartbeat{
		Name: c.Name, Address: c.Address, Api: c.API, Etcd: etcd, EtcdTree: etcdTree, Version: c.Version, Boot: c.Boot,
		Priority: c.Priority, MinCopies: c.MinCopies, MaxLevel: c.MaxLevel, TimeMs: now.UnixMilli(),
	}
}

// Stored is what a member finds on its disk at start.
type Stored struct {
	// Roster is the latest membership seen that lists the node. It may be ahead of
	// Meta's, or behind.
	Roster *messages.Membership
	Meta   *messages.StateMeta
	Hard   *messages.HardState
	// The log holds the entries after Base, through Last.
	Base       *messages.EntryID
	Last       uint64
	TermStarts []*messages.EntryID
	// Torn is set if the log went on after Last, and that part was dropped.
	Torn bool
}

// Continuous reports whether the log takes up where the state leaves off.
func (s Stored) Continuous() bool {
	term, err := newLogView(s, nil, 0).Term(s.Meta.GetApplied().GetIndex())
	return err == nil && term == s.Meta.GetApplied().GetTerm()
}

// LogReader reads synced entries from disk.
type LogReader interface {
	// Read returns entries from lo up to but not including hi: at least one,
	// and no more once they exceed maxBytes.
	Read(lo, hi, maxBytes uint64) ([]*messages.Entry, error)
}
