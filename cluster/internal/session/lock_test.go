package session_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

const lockTTL = 2 * time.Second

var conditionFailed = &messages.WriteException{Code: messages.Code_CONDITION_FAILED}

func (r *received) op() *messages.Op { return r.GetBatch().Writes[0].Ops[0] }

// lock starts to take a lock, which is in *held once the call is done.
func (s *scripted) lock(ctx context.Context, held **session.Lock) <-chan written {
	return start(func() (_ model.Result, err error) {
		*held, err = s.Lock(ctx, "t", []byte("job"), lockTTL)
		return model.Result{}, err
	})
}

func TestALockLapsesByWhenItsLastRenewalWasSent(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		var lock *session.Lock
		done := s.lock(t.Context(), &lock)
		s.next().apply()
		wantError(t, (<-done).err, nil)
		renewal, sent := s.next(), time.Now()
		if op := renewal.op(); string(op.IfValue) != string(lock.Token) || op.Ttl != uint64(lockTTL) {
			t.Fatalf("the renewal is %v", op)
		}
		time.Sleep(lockTTL / 2)
		renewal.apply()
		<-lock.Done()
		if wantError(t, lock.Err(), model.ErrLockLost); time.Since(sent) != lockTTL*4/5 {
			t.Fatalf("it lapsed %v after the renewal was sent", time.Since(sent))
		}
	})
}

func TestALockThatWasSlowToTakeIsRenewedFirst(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		var lock *session.Lock
		done := s.lock(t.Context(), &lock)
		acquisition := s.next()
		time.Sleep(lockTTL * 9 / 10)
		acquisition.apply()
		renewal := s.next()
		if len(done) > 0 {
			t.Fatal("the lock was handed out with no time left")
		}
		renewal.reply <- &messages.Reply{Result: &messages.BatchResult{FirstTime: 2000}}
		if wantError(t, (<-done).err, nil); lock.Acquired.Time != 1000 || lock.Err() != nil {
			t.Fatalf("got %+v, %v", lock.Acquired, lock.Err())
		}
	})
}

func TestALockThatMayHaveBeenTakenIsReleased(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		ctx, cancel := context.WithCancel(t.Context())
		done := s.lock(ctx, new(*session.Lock))
		token := s.next().op().Value
		cancel()
		wantError(t, (<-done).err, model.ErrUnknownOutcome)
		if op := s.next().op(); op.Kind != messages.Op_DELETE || string(op.IfValue) != string(token) {
			t.Fatalf("sent %v", op)
		}
	})
}

func TestAtLevel1AWaiterWritesOnlyWhenTheLockMayBeFree(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		done := s.lock(t.Context(), new(*session.Lock))
		s.next().apply(conditionFailed)
		s.next().answer(messages.Code_NEEDS_UPGRADE)
		s.next().answer(messages.Code_OK)
		s.pages <- pageOf(1, messages.Change_PROGRESS, "")
		s.next().apply(conditionFailed)
		s.pages <- pageOf(2, messages.Change_PUT, "job")
		s.pages <- pageOf(3, messages.Change_DELETE, "job2")
		time.Sleep(time.Minute)
		if calls := s.sent(); len(calls) > 0 {
			t.Fatalf("sent %v", calls[0])
		}
		s.pages <- pageOf(4, messages.Change_EXPIRE, "job")
		s.next().apply()
		synctest.Wait()
		wantError(t, (<-done).err, nil)
	})
}
