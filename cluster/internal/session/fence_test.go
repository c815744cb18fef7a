package session_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

func fenced(t *testing.T, term uint64) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(model.WithFence(t.Context(), &messages.Fence{SiteId: 1, Term: term}))
	return ctx, func() { cancel(model.ErrDeposed) }
}

func TestFencedWritesTravelApartInQueuesThatGoWhenIdle(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		s.fillLanes()
		s.put(t.Context(), "waits")
		ctx, _ := fenced(t, 3)
		lanes := func() map[uint64]bool {
			used := map[uint64]bool{}
			for range 10 {
				done := s.put(ctx, "fenced")
				call := s.next()
				for call.GetBatch().Fence == nil {
					call.apply()
					call = s.next()
				}
				if batch := call.GetBatch(); batch.Fence.Term != 3 || len(batch.Writes) != 1 {
					t.Fatalf("sent %v", batch)
				}
				used[call.GetBatch().Lane] = true
				call.apply()
				wantError(t, (<-done).err, nil)
			}
			return used
		}
		before := lanes()
		time.Sleep(time.Minute)
		for lane := range lanes() {
			if len(before) > 3 || before[lane] {
				t.Fatalf("lanes %v, and a minute later %d", before, lane)
			}
		}
	})
}

func TestADeposedWriteIsUnknownOnlyIfAnAttemptWas(t *testing.T) {
	const deposed, lost, refused = messages.Code_DEPOSED, messages.Code_UNKNOWN_OUTCOME, messages.Code_NO_PRIMARY
	for name, test := range map[string]struct {
		answers []messages.Code
		unknown bool
	}{
		"refused":                     {[]messages.Code{deposed}, false},
		"refused after a lost answer": {[]messages.Code{lost, deposed}, true},
		"cancelled while it waits":    {[]messages.Code{refused}, false},
		"cancelled on its way":        {nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, 0, func(t *testing.T, s *scripted) {
				ctx, depose := fenced(t, 3)
				done := s.put(ctx, "a")
				for _, code := range test.answers {
					s.next().answer(code)
				}
				synctest.Wait()
				depose()
				err := (<-done).err
				if wantError(t, err, model.ErrDeposed); errors.Is(err, model.ErrUnknownOutcome) != test.unknown {
					t.Fatalf("got %v", err)
				}
				wantError(t, (<-s.put(ctx, "late")).err, model.ErrDeposed, model.ErrUnavailable, context.Canceled)
			})
		})
	}
}
