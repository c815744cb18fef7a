package session_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestLoneWriteIsSentAtOnce(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		latest := map[uint64]uint64{}
		for range 10 {
			done := s.put(t.Context(), "a")
			calls := s.sent()
			if len(calls) != 1 {
				t.Fatalf("%d calls before any time passed", len(calls))
			}
			batch := calls[0].GetBatch()
			if batch.Lane == 0 || batch.Sequence <= latest[batch.Lane] || batch.After != 100 {
				t.Fatalf("batch %v follows sequence %d", batch, latest[batch.Lane])
			}
			latest[batch.Lane] = batch.Sequence
			calls[0].apply()
			if got := <-done; got != (written{Result: model.Result{Time: 1000, Writer: 7, Copies: 2}}) {
				t.Fatalf("got %+v", got)
			}
		}
	})
}

func TestWaitingWritesShareABatchAndGetTheirOwnOutcomes(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		inFlight := s.fillLanes()
		var done []<-chan written
		for i := range 6 {
			done = append(done, s.put(t.Context(), fmt.Sprint(i)))
		}
		inFlight[0].apply()
		call := s.next()
		if want := []string{"0", "1", "2", "3", "4", "5"}; !slices.Equal(call.keys(), want) {
			t.Fatalf("the batch has %q", call.keys())
		}
		call.apply(
			&messages.WriteException{Write: 1, Code: messages.Code_CONDITION_FAILED},
			&messages.WriteException{Write: 2, Version: &messages.Version{Time: 5, Writer: 6}},
			&messages.WriteException{Write: 3, Code: messages.Code_IDEMPOTENCY_MISMATCH},
			&messages.WriteException{Write: 4, Code: messages.Code_TOO_MANY_TREES},
		)
		for i, want := range map[int]model.Result{
			0: {Time: 1000, Writer: 7, Copies: 2},
			2: {Time: 5, Writer: 6, Copies: 2},
			5: {Time: 1005, Writer: 7, Copies: 2},
		} {
			if got := <-done[i]; got != (written{Result: want}) {
				t.Errorf("write %d: got %+v, want %+v", i, got, want)
			}
		}
		wantError(t, (<-done[1]).err, model.FailedOp(0))
		wantError(t, (<-done[3]).err, model.ErrIdempotencyMismatch)
		wantError(t, (<-done[4]).err, model.ErrTooLarge)
	})
}

func TestMergedBatchesAreBounded(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		inFlight := s.fillLanes()
		for _, size := range []int{400 << 10, 400 << 10, 400 << 10, model.MaxValueBytes} {
			s.write(t.Context(), &messages.Op{Key: []byte("k"), Value: make([]byte, size)}, 0)
		}
		call := inFlight[0]
		for _, want := range []int{2, 1, 1} {
			call.apply()
			if call = s.next(); len(call.keys()) != want {
				t.Fatalf("a batch of %d writes, want %d", len(call.keys()), want)
			}
		}
	})
}

func TestWritesThatMayBeRefusedApartTravelApart(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		s.fillLanes()
		s.put(t.Context(), "waits")
		s.write(t.Context(), &messages.Op{Kind: messages.Op_DELETE, Key: []byte("delete")}, 0)
		s.write(t.Context(), &messages.Op{Key: []byte("copies")}, 3)
		var got []string
		for _, call := range s.sent() {
			got = append(got, fmt.Sprint(call.keys(), call.GetBatch().MinCopies))
		}
		if slices.Sort(got); !slices.Equal(got, []string{"[copies] 3", "[delete] 0"}) {
			t.Fatalf("sent %q", got)
		}
	})
}

func TestNoPrimaryIsPolledUntilTheDefaultWaitEnds(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		began := time.Now()
		got, attempts := s.refuseUntil(s.put(t.Context(), "a"), messages.Code_NO_PRIMARY, "waiting for n0")
		wantError(t, got.err, model.ErrUnavailable, context.DeadlineExceeded)
		if !strings.Contains(got.err.Error(), "waiting for n0") || time.Since(began) != session.DefaultWait || attempts < 300 || attempts > 400 {
			t.Fatalf("%v after %v and %d attempts", got.err, time.Since(began), attempts)
		}
		time.Sleep(time.Minute)
		if calls := s.sent(); len(calls) > 0 {
			t.Fatalf("a refused write was sent later: %v", calls[0])
		}
	})
}

func TestADeadlineReplacesTheDefaultWait(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		defer cancel()
		began := time.Now()
		got, _ := s.refuseUntil(s.put(ctx, "a"), messages.Code_NOT_SERVING, "")
		wantError(t, got.err, model.ErrUnavailable, context.DeadlineExceeded)
		if time.Since(began) != 8*time.Second {
			t.Fatalf("gave up after %v", time.Since(began))
		}
	})
}

func TestALeavingCallerWaitsForThePollInFlight(t *testing.T) {
	for name, test := range map[string]struct {
		answer func(*received)
		want   error
	}{
		"refused":    {func(r *received) { r.answer(messages.Code_NO_PRIMARY) }, model.ErrUnavailable},
		"applied":    {func(r *received) { r.apply() }, nil},
		"unanswered": {func(*received) {}, model.ErrUnknownOutcome},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, 0, func(t *testing.T, s *scripted) {
				ctx, cancel := context.WithCancel(t.Context())
				done := s.put(ctx, "a")
				s.next().answer(messages.Code_NO_PRIMARY)
				poll := s.next()
				cancel()
				time.Sleep(10 * time.Millisecond)
				test.answer(poll)
				err := (<-done).err
				if wantError(t, err, test.want); test.want != nil {
					wantError(t, err, context.Canceled)
				}
			})
		})
	}
}

func TestAWithdrawnWriteLeavesItsBatch(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		ctx, cancel := context.WithCancel(t.Context())
		leaver := s.put(ctx, "leaves")
		s.next().answer(messages.Code_NO_PRIMARY)
		synctest.Wait()
		stayer := s.put(t.Context(), "stays")
		first := s.next()
		first.answer(messages.Code_NO_PRIMARY)
		synctest.Wait()
		cancel()
		wantError(t, (<-leaver).err, model.ErrUnavailable, context.Canceled)
		second := s.next()
		if !slices.Equal(first.keys(), []string{"leaves", "stays"}) || !slices.Equal(second.keys(), []string{"stays"}) {
			t.Fatalf("sent %q, then %q", first.keys(), second.keys())
		}
		second.apply()
		wantError(t, (<-stayer).err, nil)
	})
}

func TestAnUnansweredBatchIsSentAgainUnchanged(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		ctx, cancel := context.WithCancel(t.Context())
		leaver := s.put(ctx, "leaves")
		s.next().answer(messages.Code_NO_PRIMARY)
		synctest.Wait()
		stayer := s.put(t.Context(), "stays")
		call := s.next()
		original := proto.Clone(call.GetBatch())
		call.answer(messages.Code_UNKNOWN_OUTCOME)
		synctest.Wait()
		cancel()
		wantError(t, (<-leaver).err, model.ErrUnknownOutcome, context.Canceled)
		s.set(func() { s.route.Clock = 999 })
		for _, code := range []messages.Code{messages.Code_NO_PRIMARY, messages.Code_OVERLOADED, messages.Code_TOO_FEW_COPIES, messages.Code_NO_SPACE} {
			s.next().answer(code)
		}
		if call = s.next(); !proto.Equal(call.GetBatch(), original) {
			t.Fatalf("sent %v, then %v", original, call.GetBatch())
		}
		call.apply()
		if got := <-stayer; got.err != nil || got.Time != 1001 {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestARefusalIsCertainOnlyIfNoAttemptWasUnanswered(t *testing.T) {
	for code, want := range map[messages.Code]error{
		messages.Code_TOO_FEW_COPIES: model.ErrUnavailable,
		messages.Code_OVERLOADED:     model.ErrOverloaded,
		messages.Code_NO_SPACE:       model.ErrNoSpace,
	} {
		t.Run(code.String(), func(t *testing.T) {
			script(t, 0, func(t *testing.T, s *scripted) {
				got, attempts := s.refuseUntil(s.put(t.Context(), "a"), code, "because")
				if wantError(t, got.err, want); attempts != 1 {
					t.Fatalf("%d attempts", attempts)
				}
				done := s.put(t.Context(), "b")
				s.next().answer(messages.Code_UNKNOWN_OUTCOME)
				got, _ = s.refuseUntil(done, code, "because")
				if wantError(t, got.err, model.ErrUnknownOutcome, context.DeadlineExceeded); !strings.Contains(got.err.Error(), "because") {
					t.Fatalf("%v lacks the site's reason", got.err)
				}
			})
		})
	}
}

func TestForgotten(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		done := s.put(t.Context(), "a")
		first := s.next()
		first.reply <- &messages.Reply{Code: messages.Code_FORGOTTEN, Clock: 500}
		second := s.next()
		a, b := first.GetBatch(), second.GetBatch()
		if b.After != 500 || a.Lane == b.Lane && a.Sequence == b.Sequence {
			t.Fatalf("sent %v, then %v", a, b)
		}
		second.answer(messages.Code_UNKNOWN_OUTCOME)
		s.next().answer(messages.Code_FORGOTTEN)
		wantError(t, (<-done).err, model.ErrUnknownOutcome)
	})
}

func TestASilentAttemptIsRepeatedWithMorePatience(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		done := s.put(ctx, "a")
		call := s.next()
		for _, want := range []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second} {
			began := time.Now()
			if call = s.next(); time.Since(began).Truncate(time.Second) != want {
				t.Fatalf("sent again after %v, want %v", time.Since(began), want)
			}
		}
		call.apply()
		wantError(t, (<-done).err, nil)
	})
}

func TestPendingBytesAreCappedAndGivenBack(t *testing.T) {
	script(t, 1<<20, func(t *testing.T, s *scripted) {
		large := &messages.Op{Key: []byte("k"), Value: make([]byte, 600<<10)}
		for _, end := range []func(*received){
			func(r *received) { r.apply() },
			func(r *received) { r.answer(messages.Code_NO_SPACE) },
			func(r *received) { r.answer(messages.Code_NO_PRIMARY) },
			func(r *received) { r.answer(messages.Code_UNKNOWN_OUTCOME) },
			func(r *received) { r.apply() },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			done := s.write(ctx, large, 0)
			call := s.next()
			wantError(t, (<-s.write(ctx, large, 0)).err, model.ErrOverloaded)
			end(call)
			synctest.Wait()
			cancel()
			<-done
			synctest.Wait()
		}
	})
}

func TestCloseEndsEveryWriteTruthfully(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		sent := s.put(t.Context(), "sent")
		s.fillLanes()
		queued := s.put(t.Context(), "queued")
		s.Close()
		wantError(t, (<-sent).err, model.ErrUnknownOutcome, model.ErrClosed)
		wantError(t, (<-queued).err, model.ErrUnavailable, model.ErrClosed)
		wantError(t, (<-s.put(t.Context(), "late")).err, model.ErrUnavailable, model.ErrClosed)
		wantError(t, (<-s.get(t.Context(), "late", true)).err, model.ErrClosed)
	})
}

func TestNobodyWaitsForAWitnessOrAStoppedNode(t *testing.T) {
	for _, route := range []model.Route{{Witness: true}, {Stopped: true}} {
		script(t, 0, func(t *testing.T, s *scripted) {
			s.set(func() { s.route = route })
			began := time.Now()
			wantError(t, (<-s.put(t.Context(), "a")).err, model.ErrUnavailable)
			wantError(t, (<-s.get(t.Context(), "a", false)).err, model.ErrUnavailable)
			if len(s.sent()) > 0 || time.Since(began) > 0 {
				t.Fatalf("%+v was called or waited for", route)
			}
		})
	}
}
