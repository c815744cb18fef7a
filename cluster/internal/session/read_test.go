package session_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

func (s *scripted) get(ctx context.Context, key string, stale bool) <-chan written {
	return start(func() (model.Result, error) {
		_, err := s.Get(ctx, &messages.ReadKey{Tree: "t", Key: []byte(key)}, stale)
		return model.Result{}, err
	})
}

func TestReadsShareOnlyABarrierSentAfterTheyBegan(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		s.get(t.Context(), "early", false)
		s.get(t.Context(), "early", false)
		early := s.sent()
		var late []<-chan written
		for range 100 {
			late = append(late, s.get(t.Context(), "late", false))
		}
		for _, barrier := range early {
			barrier.answer(messages.Code_OK)
		}
		barriers := s.sent()
		if len(barriers) != 1 || barriers[0].GetBarrier() == nil {
			t.Fatalf("100 reads made the calls %v", barriers)
		}
		for _, done := range late {
			if len(done) > 0 {
				t.Fatal("a read was served by a barrier from before it began")
			}
		}
		barriers[0].answer(messages.Code_OK)
		for _, done := range late {
			wantError(t, (<-done).err, nil)
		}
	})
}

func TestOnlyAStaleReadWorksWithNoPrimary(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		wantError(t, (<-s.get(t.Context(), "a", true)).err, nil)
		got, _ := s.refuseUntil(s.get(t.Context(), "a", false), messages.Code_NO_PRIMARY, "waiting for n0")
		if wantError(t, got.err, model.ErrUnavailable, context.DeadlineExceeded); !strings.Contains(got.err.Error(), "waiting for n0") {
			t.Fatalf("%v lacks the site's reason", got.err)
		}
	})
}

func TestALostBarrierIsSentAgain(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		done := s.get(t.Context(), "a", false)
		s.next()
		s.next().answer(messages.Code_OK)
		wantError(t, (<-done).err, nil)
	})
}

func TestRequestsLeftUnansweredJoinALaterGroup(t *testing.T) {
	script(t, 0, func(t *testing.T, _ *scripted) {
		merger := session.NewMerger(func(_ context.Context, requests []int) ([]int, error) {
			time.Sleep(time.Millisecond)
			return []int{-requests[0]}, nil
		})
		defer merger.Close()
		var done []<-chan written
		for i := range 20 {
			done = append(done, start(func() (model.Result, error) {
				answer, err := merger.Do(t.Context(), time.Now().Add(time.Second), i)
				return model.Result{Copies: answer}, err
			}))
		}
		for i := range done {
			if got := <-done[i]; got.err != nil || got.Copies != -i {
				t.Fatalf("request %d got %+v", i, got)
			}
		}
	})
}

// failingCursor has one page, and then an error.
type failingCursor struct{ pages, closes int }

func (c *failingCursor) Rewind() { c.pages-- }

func (c *failingCursor) Close() { c.closes++ }

func (c *failingCursor) Next() ([]*messages.KeyValue, error) {
	if c.pages++; c.pages > 1 {
		return nil, errors.New("the disk failed")
	}
	return []*messages.KeyValue{{}}, nil
}

func TestAStreamThatFailsIsAnErrorAndIsNotRepeated(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		cursor, pages := new(failingCursor), 0
		s.cursor = cursor
		err := s.Scan(t.Context(), &messages.ScanRequest{Range: &messages.KeyRange{Tree: "t"}, Stale: true}, func([]*messages.KeyValue) bool {
			pages++
			return true
		})
		if wantError(t, err, model.ErrUnavailable); pages != 1 || cursor.closes != 1 {
			t.Fatalf("%d pages and %d closes", pages, cursor.closes)
		}
		got, barriers := s.refuseUntil(start(func() (model.Result, error) {
			return model.Result{}, s.Backup(t.Context(), io.Discard, new(messages.BackupRequest))
		}), messages.Code_OK, "")
		if wantError(t, got.err, model.ErrUnavailable); barriers != 1 {
			t.Fatalf("%d barriers", barriers)
		}
	})
}
