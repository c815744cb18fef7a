package session_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

func pageOf(index uint64, kind messages.Change_Kind, key string) *messages.WatchPage {
	return &messages.WatchPage{
		Changes: []*messages.Change{{Kind: kind, Record: &messages.Record{Key: []byte(key)}}},
		Next:    &messages.WatchPoint{Position: &messages.Position{Feed: 1, Index: index}},
	}
}

func (s *scripted) watch(ctx context.Context, indexes *[]uint64) <-chan written {
	return start(func() (model.Result, error) {
		return model.Result{}, s.Watch(ctx, &messages.WatchRequest{Tree: "t"}, func(page *messages.WatchPage) bool {
			*indexes = append(*indexes, page.Next.Position.Index)
			return true
		})
	})
}

func TestAWatchWaitsForItsStartAsACallDoes(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		began := time.Now()
		got, _ := s.refuseUntil(s.watch(t.Context(), nil), messages.Code_NO_PRIMARY, "")
		if wantError(t, got.err, model.ErrUnavailable, context.DeadlineExceeded); time.Since(began).Truncate(time.Second) != session.DefaultWait {
			t.Fatalf("gave up after %v", time.Since(began))
		}
	})
}

func TestAWatchThatHasBegunOutlastsAnOutage(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		var indexes []uint64
		done := s.watch(t.Context(), &indexes)
		s.next().answer(messages.Code_OK)
		s.pages <- pageOf(7, messages.Change_PUT, "k")
		s.pages <- nil
		for began := time.Now(); time.Since(began) < time.Minute; {
			s.next().answer(messages.Code_NO_PRIMARY)
		}
		s.next().answer(messages.Code_OK)
		s.pages <- pageOf(8, messages.Change_PUT, "k")
		s.Close()
		wantError(t, (<-done).err, model.ErrClosed)
		if s.watched.From.Position.Index != 7 || !slices.Equal(indexes, []uint64{7, 8}) {
			t.Fatalf("resumed from %v, and got %v", s.watched.From, indexes)
		}
	})
}
