package workload

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestMeasure(t *testing.T) {
	const s = time.Second
	history := []write{{1, 0, 1 * s}, {2, 1 * s, 6 * s}, {3, 5 * s, 7 * s}, {4, 7 * s, 8 * s}, {5, 0, 30 * s}}
	for name, c := range map[string]struct {
		from, to time.Duration
		want     Figures
	}{
		"a gap that began before the span counts whole": {4 * s, 10 * s, Figures{0.5, 2 * s, 5 * s, 5 * s, 5 * s}},
		"a span with no write is all gap":               {10 * s, 20 * s, Figures{LongestGap: 12 * s}},
	} {
		if got := measure(history, c.from, c.to); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if got, want := SpreadOf([]float64{9, 1, 4, 2}), (Spread{1, 3, 9}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

type memoryStore struct{ sync.Map }

func (m *memoryStore) Put(_ context.Context, key string, value []byte) error {
	m.Store(key, value)
	return nil
}

func (m *memoryStore) Scan(_ context.Context, visit func(string, []byte)) error {
	for key, value := range m.Range {
		visit(key.(string), value.([]byte))
	}
	return nil
}

func TestVerifyFindsLostAndChangedWrites(t *testing.T) {
	store := &memoryStore{}
	load := New(store, RandomValues(20))
	for range 100 {
		load.writeOne(t.Context())
	}
	if err := load.Verify(t.Context()); err != nil {
		t.Fatal(err)
	}
	store.Delete(key(7))
	store.Store(key(8), load.values(9))
	if err := load.Verify(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "2 of 100 ") {
		t.Errorf("got %v", err)
	}
}
