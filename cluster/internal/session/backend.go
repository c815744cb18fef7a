package session

import (
	"context"
	"io"
	"time"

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
	// Lookup gives an entry for each key.
	Lookup(ctx context.Context, by time.Time, request *messages.LookupRequest) (*messages.Lookup, error)
	// Scan passes on pages until there are no more, or page returns false.
	Scan(ctx context.Context, by time.Time, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error
	// Watch passes on pages until page returns false. Unlike other streams it can
	// be resumed, so its errors may be Transient at any time.
	Watch(ctx context.Context, by time.Time, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error
	Trees(ctx context.Context, by time.Time) ([]*messages.TreeInfo, error)
	Backup(ctx context.Context, by time.Time, w io.Writer, request *messages.BackupRequest) error
	Leadership(ctx context.Context, by time.Time) (Leadership, error)
	// Close ends the attempts in progress.
	Close()
}

// Leadership is the part of a status that a failover watches.
type Leadership struct {
	Primary string
	// Available is set if the site can acknowledge writes. If not, Reason says why.
	Available bool
	Reason    string
}
