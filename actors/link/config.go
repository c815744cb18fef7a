package link

import (
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// Config is what links know about their node.
type Config struct {
	SiteID, Self uint64
	// Site is empty, and Source nil, on a node that can never be primary.
	Site   string
	Source Source
	// Listens is set if the node has a peer port.
	Listens bool
	Checks  Checks

	Codec       *codec.Codec
	Versions    codec.VersionPolicy
	Compression codec.Compression
	// Encoder is the one to send with, or nil. It is also the host's own to receive with.
	Encoder codec.Encoder
	// Train has shippers train a dictionary for each tree.
	Train bool
	// ClockBound is how far in the future a record may be.
	ClockBound time.Duration
}

// Checks are the host's limits on names and data. The error for a cursor or a
// record goes on from its subject, as in "has no valid timestamp".
type Checks interface {
	ValidateSite(name string) error
	ValidateTree(name string) error
	ValidateGlobs(globs []string) error
	ValidateCursor(*messages.Cursor) error
	ValidateRecord(*messages.Record) error
	// MaxTrees counts dropped trees too, and so bounds a connection's receivers.
	MaxTrees() int
}

// Source is the site's state, which links read and never write. It is safe for
// concurrent use, and the state may change between any two calls.
type Source interface {
	Meta() *messages.StateMeta
	Links() ([]*messages.LinkSettings, error)
	TreeNames() (listed map[string]bool, err error)
	TreeState(tree, site string, withEmpty bool) (*messages.TreeState, error)
	ReadFeed(tree string, after uint64, maxBytes int) (*messages.FeedPage, error)
	SeedPage(tree string, mode messages.Mode, afterRow []byte, maxBytes int) (records []*messages.Record, lastRow []byte, err error)
	Get(*messages.ReadKey) (*messages.KeyValue, error)
	// DictionaryFor returns the dictionary to compress a tree with, or nil, and
	// whether it was trained for that tree.
	DictionaryFor(tree string) (dictionary *codec.Dictionary, trained bool)
}

// must gives up on a state that cannot be read. The node is stopping by then.
func must[T any](value T, err error) T {
	if err != nil {
		panic(rules.Unreadable{Cause: err})
	}
	return value
}

const (
	firstPause   = 10 * time.Millisecond
	longestPause = time.Second
)

func newBackoff() rules.Backoff { return rules.Backoff{First: firstPause, Longest: longestPause} }
