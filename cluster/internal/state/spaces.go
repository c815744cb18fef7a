package state

import (
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// The first byte of a row's key is its space, which says what the row is. The
// numbers are on disk and in dumps. The store keeps 0x01 and 0xff for itself.
const (
	spaceTrees        byte = 0x02
	spaceLanes        byte = 0x03
	spaceIdempotency  byte = 0x04
	spaceLinks        byte = 0x05
	spaceDictionaries byte = 0x06
	spacePrepared     byte = 0x07
	spaceExpiry       byte = 0x08
	spaceGraves       byte = 0x09
	spaceLeases       byte = 0x0a
	spaceLeaseMembers byte = 0x0b
	spaceLeaseEnds    byte = 0x0c
	spaceQueues       byte = 0x0d
	spaceConflicts    byte = 0x0e
	spaceJournal      byte = 0x0f
	spaceHeads             = spaceFirstMode + byte(history)
	spaceDigests      byte = 0x1e
	spaceVersions     byte = 0x1f
	// Each mode has a space for its trees' rows, counting from this one.
	spaceFirstMode = store.FirstValueSpace
	spaceFeed      = store.FeedSpace
)

func spaceOf(mode messages.Mode) byte { return spaceFirstMode + byte(mode) }

// spaces has every space but the modes', with a function that adds a dump's row to
// the totals and reports whether it can be read. A dump with any other is refused.
var spaces = map[byte]func(totals *Totals, row []byte) bool{
	spaceTrees:        countTree,
	spaceLanes:        checkLane,
	spaceIdempotency:  decodes[messages.StoredIdempotency],
	spaceLinks:        anyRow,
	spaceDictionaries: anyRow,
	spacePrepared:     anyRow,
	spaceExpiry:       anyRow,
	spaceGraves:       anyRow,
	spaceLeases:       anyRow,
	spaceLeaseMembers: anyRow,
	spaceLeaseEnds:    anyRow,
	spaceQueues:       anyRow,
	spaceConflicts:    anyRow,
	spaceJournal:      decodes[messages.StoredJournal],
	spaceHeads:        decodes[messages.StoredHead],
	spaceDigests:      anyRow,
	spaceVersions:     decodes[messages.StoredVersion],
	spaceFeed:         anyRow,
}

func anyRow(*Totals, []byte) bool { return true }

func decodes[M any, P interface {
	*M
	UnmarshalVTUnsafe([]byte) error
}](_ *Totals, row []byte) bool {
	return P(new(M)).UnmarshalVTUnsafe(row) == nil
}

// readAll decodes every row of a space, and passes each with the rest of its key.
func readAll[M any, P interface {
	*M
	UnmarshalVT([]byte) error
}](reader store.Reader, space byte, take func(name string, row P)) error {
	return reader.Each(store.Prefixed([]byte{space}), func(name, row []byte) (bool, error) {
		decoded := P(new(M))
		err := decoded.UnmarshalVT(row)
		take(string(name), decoded)
		return true, store.Malformed(err)
	})
}
