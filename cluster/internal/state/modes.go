package state

import (
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	lww      = messages.Mode_MODE_LWW
	counter  = messages.Mode_MODE_COUNTER
	set      = messages.Mode_MODE_SET
	register = messages.Mode_MODE_REGISTER
	// history is not in the table below, since no tree's row has it as its mode (history.go).
	history = messages.Mode_MODE_HISTORY
)

// treeMode is how the trees of one mode keep their keys.
type treeMode struct {
	rowRules
	// level is the lowest at which the mode exists. Below it, a write is invalid.
	level uint32
	// blind is set if a write of blind operations reads no row.
	blind bool
	// hasMembers is set if a key has one row for each member, and not one in all.
	hasMembers bool
}

var modes = [...]treeMode{
	lww:      {level: 1, rowRules: valueRules{}, blind: true},
	counter:  {level: 1, rowRules: cellRules{counter}},
	set:      {level: 1, rowRules: cellRules{set}, hasMembers: true},
	register: {level: 1, rowRules: cellRules{register}},
}

// unknownMode is of a level that no entry has, so it takes no op and has no rows.
// It has rules so that no caller needs to check a mode before it reads.
var unknownMode = treeMode{level: messages.MaxLevel + 1, rowRules: cellRules{}}

func modeOf(mode messages.Mode) *treeMode {
	if mode < 0 || int(mode) >= len(modes) {
		return &unknownMode
	}
	return &modes[mode]
}

// isLive takes a row that cannot be read for live, so that the next scan reports it.
func (m *treeMode) isLive(suffix, row []byte) bool {
	found, err := m.read(suffix, row)
	return found != nil || err != nil
}

// rowRules is all that depends on what a tree's rows hold. A row is named by its suffix.
type rowRules interface {
	// check says why apply would refuse one of a write's ops, and changes nothing.
	check(a *applier, write *messages.Write) (*messages.WriteException, error)
	// apply does a write whose ops the mode takes, in a tree that takes the mode.
	apply(a *applier, write *messages.Write) (*messages.WriteException, error)
	// merge takes in another site's record, and publishes it if it changes anything.
	merge(a *applier, g *group, r *messages.Record) error
	// deleteRow deletes a row for a range delete, and reports whether it was live.
	deleteRow(a *applier, g *group, suffix, row []byte) (deleted bool, err error)
	// restate publishes and buries a row's tombstones afresh, if it has any.
	restate(a *applier, g *group, suffix []byte) error
	// exhume removes the tombstones that a row got at a position, unless a later
	// record has made new ones.
	exhume(a *applier, t *tree, suffix []byte, buried uint64) error

	// read returns a copy of a row as a reader sees it: nil for a tombstone.
	read(suffix, row []byte) (*messages.KeyValue, error)
	// records returns the records that would make a row, which they point into.
	records(suffix, row []byte, incarnation uint64, tombstones bool) ([]*messages.Record, error)
}
