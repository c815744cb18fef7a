package dragonboat

import (
	"errors"
	"io"
	"sync"

	sm "github.com/lni/dragonboat/v4/statemachine"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

func command(key string, value []byte) []byte {
	return append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
}

// state is a map. It is dragonboat's concurrent kind, which gets entries in
// batches. The group is set to take no snapshot, so it keeps its whole log.
type state struct {
	mu     sync.RWMutex
	values map[string]string
}

func newState(_, _ uint64) sm.IConcurrentStateMachine { return &state{values: map[string]string{}} }

func (s *state) Update(entries []sm.Entry) ([]sm.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range entries {
		both := string(entry.Cmd)
		s.values[both[:workload.KeyBytes]] = both[workload.KeyBytes:]
	}
	return entries, nil
}

func (s *state) Lookup(key any) (any, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return []byte(s.values[key.(string)]), nil
}

func (*state) PrepareSnapshot() (any, error) { return nil, errors.ErrUnsupported }

func (*state) SaveSnapshot(any, io.Writer, sm.ISnapshotFileCollection, <-chan struct{}) error {
	return errors.ErrUnsupported
}

func (*state) RecoverFromSnapshot(io.Reader, []sm.SnapshotFile, <-chan struct{}) error {
	return errors.ErrUnsupported
}

func (*state) Close() error { return nil }
