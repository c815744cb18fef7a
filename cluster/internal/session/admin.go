package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// handoverWait is how long a handover may take if the context has no deadline.
	handoverWait = 15 * time.Second
	// askAgainAfter renews a request for a handover, which a primary drops if its
	// target is slow to catch up.
	askAgainAfter = time.Second
)

// ChangeMember returns once the change is committed.
func (s *Session) ChangeMember(ctx context.Context, action messages.MemberChange_Action, name string) error {
	if name == "" {
		return fmt.Errorf("%w: name the member", model.ErrInvalid)
	}
	var a asking
	return a.conclude(s.Poll(ctx, func(by time.Time) error {
		_, err := s.ask(ctx, by, &a, &messages.Call{Request: &messages.Call_MemberChange{
			MemberChange: &messages.MemberChange{Action: action, Name: name},
		}})
		if a.unknown && action == messages.MemberChange_REMOVE && errors.Is(err, model.ErrNoSuchMember) {
			return nil
		}
		return err
	}))
}

// BeginCheck has every data node check its copy at once, and returns that check's number.
func (s *Session) BeginCheck(ctx context.Context) (number uint64, err error) {
	var a asking
	err = s.Poll(ctx, func(by time.Time) error {
		reply, err := s.ask(ctx, by, &a, &messages.Call{Request: &messages.Call_Verify{Verify: new(messages.CheckOrder)}})
		number = reply.GetResult().GetFirstTime()
		return err
	})
	return number, err
}

// Failover makes the named member, or else the best mirror, the primary. It
// returns that member's name once it serves.
func (s *Session) Failover(ctx context.Context, to string) (string, error) {
	target, err := s.startHandover(ctx, to)
	if err != nil {
		return "", err
	}
	if err := s.awaitHandover(ctx, target); err != nil {
		return "", err
	}
	return target, nil
}

func (s *Session) startHandover(ctx context.Context, to string) (target string, err error) {
	var (
		a      asking
		former string
	)
	err = s.Poll(ctx, func(by time.Time) error {
		// Repeating a request that names nobody could hand over a second time.
		if to == "" {
			now, err := s.backend.Leadership(ctx, by)
			switch {
			case err != nil:
				return err
			case !a.unknown:
				former = now.Primary
			case now.Primary == "":
				return model.Transient(now.Reason)
			case former != "" && now.Primary != former:
				target = now.Primary
				return nil
			}
		}
		reply, err := s.ask(ctx, by, &a, failoverCall(to))
		target = reply.GetTarget()
		return err
	})
	return target, a.conclude(err)
}

func (s *Session) awaitHandover(ctx context.Context, target string) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, handoverWait)
		defer cancel()
	}
	a := asking{unknown: true}
	asked := time.Now()
	err := s.Poll(ctx, func(by time.Time) error {
		now, err := s.backend.Leadership(ctx, by)
		switch {
		case err != nil:
			return err
		case now.Primary == target && now.Available:
			return nil
		case now.Primary == target:
			// The site may be short of copies, which no handover mends. A barrier
			// tells that from a primary that does not serve yet.
			_, err := s.ask(ctx, by, &a, messages.BarrierCall())
			return err
		case time.Since(asked) > askAgainAfter:
			asked = time.Now()
			if _, err := s.ask(ctx, by, &a, failoverCall(target)); err != nil {
				return err
			}
		}
		return model.Transient(fmt.Sprintf("%q has not taken over yet; the status shows how far it lags", target))
	})
	if errors.Is(err, model.ErrRefused) {
		return err
	}
	return a.conclude(err)
}

func failoverCall(to string) *messages.Call {
	return &messages.Call{Request: &messages.Call_Failover{Failover: &messages.Failover{To: to}}}
}

// asking is the history of one request's attempts.
type asking struct {
	attempts int
	unknown  bool
}

// ask makes one attempt at an administrative call.
func (s *Session) ask(ctx context.Context, by time.Time, a *asking, call *messages.Call) (*messages.Reply, error) {
	var grace time.Duration
	if a.attempts > 0 && !a.unknown {
		grace = pollGrace
	}
	a.attempts++
	attempt, cancel := context.WithDeadline(s.life, by.Add(grace))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(attempt, grace)
		cancel()
	})()
	reply, err := s.backend.Call(attempt, call)
	if err != nil {
		return nil, err
	}
	a.unknown = a.unknown || reply.Code == messages.Code_UNKNOWN_OUTCOME
	return reply, model.ReplyError(reply)
}

// conclude makes err an unknown outcome if any attempt may have taken effect.
func (a *asking) conclude(err error) error {
	if err == nil || !a.unknown {
		return err
	}
	if late, ok := errors.AsType[*abandoned](err); ok {
		return gaveUp(model.ErrUnknownOutcome, late.reason, late.cause)
	}
	return unknownAfter(err)
}
