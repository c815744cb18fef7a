package session

import (
	"context"
	"io"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Backend makes single attempts on a site. Its methods are called concurrently.
//
// A read returns [model.Transient] if another attempt is worth making, which includes
// having no answer at the time given as by. Once a stream has begun, by no
// longer counts and no error is Transient.
type Backend interface {
	// Call returns the site's reply: NO_PRIMARY if the call could not be sent,
	// UNKNOWN_OUTCOME if it went unanswered. An error means that this attempt
	// changed nothing, and that another would fare no better.
	Call(ctx context.Context, call *messages.Call) (*messages.Reply, error)
	// Clock returns the latest reading of the site's clock, without waiting.
	Clock() uint64
	// Get returns nil for an absent key.
	Get(ctx context.Context, by time.Time, key *messages.ReadKey, stale bool) (*messages.KeyValue, error)
	// Scan passes on pages until there are no more, or page returns false.
	Scan(ctx context.Context, by time.Time, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error
	// Watch passes on pages until page returns false. Unlike other streams it can
	// be resumed, so its errors may be Transient at any time.
	Watch(ctx context.Context, by time.Time, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error
	Trees(ctx context.Context, by time.Time) ([]*messages.TreeInfo, error)
	Backup(ctx context.Context, by time.Time, w io.Writer) error
	// Status returns the JSON form of kv.Status, a type that this package
	// cannot name.
	Status(ctx context.Context, by time.Time) ([]byte, error)
	// Close ends the attempts in progress.
	Close()
}

// Site is what a node offers to the code in its own process.
type Site interface {
	// Call makes one attempt, forwarding to the primary if need be, and never
	// returns nil. With no primary it answers NO_PRIMARY at once; if ctx ends or
	// the primary changes midway, UNKNOWN_OUTCOME. It does not validate a batch,
	// which may be sent again but must never be changed.
	Call(ctx context.Context, call *messages.Call) *messages.Reply
	// Get reads the node's own copy, and returns nil for an absent key. An error
	// from it, Scan or Trees is a [model.WrongMode], or says why the node is not serving.
	Get(key *messages.ReadKey) (*messages.KeyValue, error)
	Scan(keys *messages.KeyRange) (model.Cursor, error)
	Trees() ([]*messages.TreeInfo, error)
	// Watch passes on pages of the node's own feed until ctx ends or page returns
	// false. The first comes at once, and then one a second at least, while the
	// node is in touch with a primary. After any error but [model.ErrTrimmed], any data
	// node can go on from the last page.
	Watch(ctx context.Context, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error
	// Backup streams the node's own copy.
	Backup(w io.Writer) error
	// Route is cheap enough to call for each request.
	Route() model.Route
}
