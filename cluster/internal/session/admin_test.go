package session_test

import (
	"context"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestChangeMember(t *testing.T) {
	const (
		lost    = messages.Code_UNKNOWN_OUTCOME
		missing = messages.Code_NO_SUCH_MEMBER
		remove  = messages.MemberChange_REMOVE
	)
	for name, test := range map[string]struct {
		action  messages.MemberChange_Action
		answers []messages.Code
		want    error
	}{
		"through a handover":      {remove, []messages.Code{messages.Code_NO_PRIMARY, messages.Code_OK}, nil},
		"never a member":          {remove, []messages.Code{missing}, model.ErrNoSuchMember},
		"removed by a lost call":  {remove, []messages.Code{lost, missing}, nil},
		"gone while promoted":     {messages.MemberChange_PROMOTE, []messages.Code{lost, missing}, model.ErrUnknownOutcome},
		"refused":                 {remove, []messages.Code{messages.Code_REFUSED}, model.ErrRefused},
		"refused after lost call": {remove, []messages.Code{lost, messages.Code_REFUSED}, model.ErrUnknownOutcome},
	} {
		t.Run(name, func(t *testing.T) {
			script(t, 0, func(t *testing.T, s *scripted) {
				done := start(func() (model.Result, error) {
					return model.Result{}, s.ChangeMember(t.Context(), test.action, "n1")
				})
				for _, code := range test.answers {
					s.next().answer(code)
				}
				wantError(t, (<-done).err, test.want)
			})
		})
	}
}

func (s *scripted) failover(want string) <-chan written {
	s.set(func() { s.status = kv.Status{Primary: "n0", Health: kv.HealthProtected} })
	return start(func() (model.Result, error) {
		got, err := s.Failover(s.t.Context(), "")
		if got != want {
			s.t.Errorf("the new primary is %q, want %q", got, want)
		}
		return model.Result{}, err
	})
}

func TestFailoverReturnsOnceItsTargetServes(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		done := s.failover("n1")
		s.next().reply <- &messages.Reply{Target: "n1"}
		again := s.next()
		if again.GetFailover().GetTo() != "n1" {
			t.Fatalf("asked again with %v", again)
		}
		s.set(func() { s.status = kv.Status{Primary: "n1", Health: kv.HealthUnavailable} })
		again.answer(messages.Code_OK)
		s.next().answer(messages.Code_NO_PRIMARY)
		barrier := s.next()
		if len(done) > 0 {
			t.Fatal("returned before the target served")
		}
		barrier.answer(messages.Code_OK)
		wantError(t, (<-done).err, nil)
	})
}

func TestALostFailoverDoesNotHandOverTwice(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		done := s.failover("n1")
		call := s.next()
		s.set(func() { s.status = kv.Status{Primary: "n1", Health: kv.HealthDegraded} })
		call.answer(messages.Code_UNKNOWN_OUTCOME)
		got, calls := s.refuseUntil(done, messages.Code_REFUSED, "")
		if wantError(t, got.err, nil); calls > 0 {
			t.Fatalf("%d more calls", calls)
		}
	})
}

func TestAHandoverThatNeverEndsIsGivenUp(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		began, done := time.Now(), s.failover("")
		s.next().reply <- &messages.Reply{Target: "n1"}
		got, _ := s.refuseUntil(done, messages.Code_OK, "")
		if wantError(t, got.err, model.ErrUnknownOutcome, context.DeadlineExceeded); time.Since(began) != 15*time.Second {
			t.Fatalf("gave up after %v", time.Since(began))
		}
	})
}
