package model

import (
	"errors"

	"github.com/heliograph-kv/heliograph/messages"
)

// Cursor reads a range of keys as of one moment.
type Cursor interface {
	// Next returns a page that the caller owns, or an empty one at the end.
	Next() ([]*messages.KeyValue, error)
	// Rewind makes Next return its last page again.
	Rewind()
	Close()
}

// PageKind says what reading a page of a stream may cost.
type PageKind int

const (
	// Mark is a position, and reads nothing.
	Mark PageKind = iota
	// Rows are of a cursor.
	Rows
	// Changes are of the feed or of a dump, and may include a whole batch.
	Changes
)

// Relay runs pass, which reads one page of a stream and passes it on. It runs it again if a
// slow reader has lost the page, so each run must pass on the same, and keep none of it.
type Relay func(kind PageKind, pass func() error) error

// Once is the [Relay] for a reader that holds its own pages.
func Once(_ PageKind, pass func() error) error { return pass() }

// ErrEnough ends a stream whose reader wants no more. It is no failure.
var ErrEnough = errors.New("the reader wants no more")

// UnlessEnough returns how a stream has failed, if it has.
func UnlessEnough(err error) error {
	if errors.Is(err, ErrEnough) {
		return nil
	}
	return err
}
