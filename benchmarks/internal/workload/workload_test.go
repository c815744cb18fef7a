package workload

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestMeasure(t *testing.T) {
	const s = time.Second
	var calls history
	for _, c := range []call{{1, 0, 1 * s}, {2, 1 * s, 6 * s}, {3, 5 * s, 7 * s}, {4, 7 * s, 8 * s}, {5, 0, 30 * s}} {
		calls.add(c)
	}
	for name, c := range map[string]struct {
		from, to time.Duration
		want     Figures
	}{
		"a gap that began before the span counts whole": {4 * s, 10 * s, Figures{0.5, 2 * s, 5 * s, 5 * s, 5 * s}},
		"a span with no write is all gap":               {10 * s, 20 * s, Figures{LongestGap: 12 * s}},
	} {
		if got := measure(calls, c.from, c.to); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

type memoryStore struct{ sync.Map }

func (m *memoryStore) Put(_ context.Context, key string, value []byte) error {
	m.Store(key, value)
	return nil
}

func (m *memoryStore) Get(_ context.Context, key string) ([]byte, error) {
	found, _ := m.Load(key)
	value, _ := found.([]byte)
	return value, nil
}

func TestVerifyFindsLostAndChangedWrites(t *testing.T) {
	values := RandomValues(20)
	for name, damage := range map[string]func(store *memoryStore, key string){
		"lost":    func(store *memoryStore, key string) { store.Delete(key) },
		"changed": func(store *memoryStore, key string) { store.Store(key, values(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			store := &memoryStore{}
			load := New(store, Work{Values: values})
			if err := errors.Join(load.Fill(t.Context(), 1000), load.Verify(t.Context(), store, 0)); err != nil {
				t.Fatal(err)
			}
			latest := Key(load.history().at(999).number)
			damage(store, latest)
			for what, err := range map[string]error{
				"every write":   load.Verify(t.Context(), store, 0),
				"a sample":      load.Verify(t.Context(), store, 10),
				"stored writes": New(store, Work{Values: values, Stored: 1000}).VerifyStored(t.Context(), 1000),
			} {
				if !errors.Is(err, errLost) || !strings.Contains(err.Error(), latest) {
					t.Errorf("%s: got %v", what, err)
				}
			}
		})
	}
}

func TestVerifyFindsAnOverwriteThatWasUndone(t *testing.T) {
	store, work := &memoryStore{}, Work{Values: RandomValues(20), Stored: 100, Overwrites: true}
	load := New(store, work)
	const writes = 1000
	perKey := map[uint64]int{}
	for number := work.Stored + 1; number <= work.Stored+writes; number++ {
		load.write(t.Context(), number)
		perKey[work.keyNumber(number)]++
	}
	if err := load.Verify(t.Context(), store, 0); err != nil {
		t.Fatal(err)
	}
	if perKey[1] < writes/10 || len(perKey) < 50 || len(perKey) > 100 {
		t.Errorf("the first key got %d writes, and %d keys got any", perKey[1], len(perKey))
	}
	first := load.history().at(0).number
	store.Store(Key(1), work.Values(first))
	if err := load.Verify(t.Context(), store, 0); !errors.Is(err, errLost) {
		t.Errorf("got %v", err)
	}
}
