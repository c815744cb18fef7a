package model

import (
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestPeerIsHeldToTheLimitsOfClients(t *testing.T) {
	record := func(keyBytes, valueBytes int) error {
		return PeerChecks{}.ValidateRecord(&messages.Record{Time: 1, Origin: 1, Key: make([]byte, keyBytes), Value: make([]byte, valueBytes)})
	}
	delta := func(memberBytes, valueBytes int) error {
		encoded, err := (&messages.Delta{Member: make([]byte, memberBytes), Cells: []*messages.Cell{{PutTime: 1, Value: make([]byte, valueBytes)}}}).MarshalVT()
		if err != nil {
			t.Fatal(err)
		}
		return PeerChecks{}.ValidateRecord(&messages.Record{Time: 1, Origin: 1, Key: []byte("k"), Mode: messages.Mode_MODE_SET, Delta: encoded})
	}
	for what, check := range map[string]func(beyond int) error{
		"a key":          func(beyond int) error { return record(MaxKeyBytes+beyond, 0) },
		"the least key":  func(beyond int) error { return record(1-beyond, 0) },
		"a value":        func(beyond int) error { return record(1, MaxValueBytes+beyond) },
		"a member":       func(beyond int) error { return delta(MaxMemberBytes+beyond, 0) },
		"a cell's value": func(beyond int) error { return delta(1, MaxValueBytes+beyond) },
		"a scan key": func(beyond int) error {
			return PeerChecks{}.ValidateCursor(&messages.Cursor{ScanKey: make([]byte, maxRowNameBytes+beyond)})
		},
	} {
		if at, beyond := check(0), check(1); at != nil || beyond == nil {
			t.Errorf("%s got %v at the limit, and %v beyond it", what, at, beyond)
		}
	}
}
