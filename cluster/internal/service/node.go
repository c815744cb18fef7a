package service

import (
	"context"
	"io"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Node is what the service needs of the node that it serves.
type Node interface {
	// Call makes one attempt, forwarding to the primary if need be, and never
	// returns nil. With no primary it answers NO_PRIMARY at once; if ctx ends or
	// the primary changes midway, UNKNOWN_OUTCOME. It does not validate a batch,
	// which may be sent again but must never be changed.
	Call(ctx context.Context, call *messages.Call) *messages.Reply
	// Get reads the node's own copy, and returns nil for an absent key. An error
	// from it, Scan or Trees is a [model.WrongMode], or says why the node is not serving.
	Get(key *messages.ReadKey) (*messages.KeyValue, error)
	Lookup(request *messages.LookupRequest) (*messages.Lookup, error)
	Scan(keys *messages.KeyRange) (model.Cursor, error)
	Trees() ([]*messages.TreeInfo, error)
	// Watch passes on pages of the node's own feed until ctx ends or page returns
	// false. The first comes at once, and then one a second at least, while the
	// node is in touch with a primary. After any error but [model.ErrTrimmed], any data
	// node can go on from the last page. Each page is read and passed on within relay.
	Watch(ctx context.Context, request *messages.WatchRequest, relay model.Relay, page func(*messages.WatchPage) bool) error
	// Changes reads the node's own copy of a history tree.
	Changes(query model.ChangeQuery) (*model.ChangePage, error)
	// Follow returns a follower of a history tree, and a channel that is closed once it will never wake.
	Follow(tree string) (_ model.Follower, ended <-chan struct{}, _ error)
	// Backup streams the node's own copy, in the newest format that both the site's
	// level and the request allow. If the data does not fit that format, it returns
	// [model.ErrNeedsUpgrade] before any byte. The copy has all that was acknowledged before asOf.
	Backup(w io.Writer, request *messages.BackupRequest, asOf time.Time, relay model.Relay) error
	// Endpoints lists the site's live data nodes that advertise an address, this one
	// included. A witness knows them too.
	Endpoints() []*messages.Endpoint
	// Route is cheap enough to call for each request.
	Route() model.Route
}
