package model

import (
	"errors"
	"fmt"
	"math"

	"github.com/heliograph-kv/heliograph/messages"
)

// PeerChecks holds what another site sends, and the links that name it, to the
// limits that this site's own clients are held to. It is a link.Checks.
type PeerChecks struct{}

// ValidateTree checks a tree's name.
func (PeerChecks) ValidateTree(name string) error { return ValidateTree(name) }

// ValidateGlobs checks patterns for trees' names.
func (PeerChecks) ValidateGlobs(globs []string) error { return ValidateGlobs(globs) }

// MaxTrees returns the most trees that a site has, dropped ones included.
func (PeerChecks) MaxTrees() int { return MaxTreeNames }

// ValidateSite checks a site's name.
func (PeerChecks) ValidateSite(name string) error { return ValidateName("the site's name", name) }

// ValidateCursor checks a cursor that is to be stored.
func (PeerChecks) ValidateCursor(cursor *messages.Cursor) error {
	if size := len(cursor.ScanKey); size > maxRowNameBytes {
		return fmt.Errorf("has a scan key of %d bytes; the limit is %d", size, maxRowNameBytes)
	}
	return nil
}

// ValidateRecord checks that every node will be able to apply a record.
func (PeerChecks) ValidateRecord(r *messages.Record) error {
	switch {
	case r.Time == 0 || r.Time > math.MaxInt64 || r.Deadline > math.MaxInt64 || r.Touched > math.MaxInt64 || r.Origin == 0:
		return errors.New("has no valid timestamp")
	case (r.Prepared || r.Kind == messages.Record_COMMIT) && (r.BatchId == 0 || r.Prepared == (r.Kind == messages.Record_COMMIT)):
		return errors.New("is no valid part of a batch")
	case r.Kind == messages.Record_COMMIT:
		return nil
	case ValidateKey(r.Key) != nil || len(r.Value) > MaxValueBytes:
		return errors.New("has a key or a value beyond the limits")
	case r.Kind == messages.Record_TOUCH && (r.Mode != messages.Mode_MODE_LWW || r.Touched == 0 || r.Deadline == 0):
		return errors.New("is no valid touch")
	case r.Mode == messages.Mode_MODE_LWW:
		return nil
	}
	var delta messages.Delta
	if delta.UnmarshalVTUnsafe(r.Delta) != nil || len(delta.Cells) == 0 || len(delta.Member) > MaxMemberBytes {
		return errors.New("has no valid delta")
	}
	for _, cell := range delta.Cells {
		if cell.PutTime == 0 || max(cell.PutTime, cell.CutTime) > r.Time || len(cell.Value) > MaxValueBytes {
			return errors.New("has a cell that is later than itself, or too large")
		}
	}
	return nil
}
