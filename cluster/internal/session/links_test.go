package session_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

func (r *received) report(state messages.LinkState, head, acknowledged uint64) {
	r.reply <- &messages.Reply{Links: &messages.LinkReport{
		Links:     []*messages.LinkSettings{{Site: "west"}},
		Trees:     []*messages.Shipping{{Site: "west", Tree: "users", State: state, Reason: "because", Head: head, Acknowledged: acknowledged}},
		Unshipped: []string{"locks"},
	}}
}

func TestDrainWaitsForTheHeadsOfItsFirstReport(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		var unshipped []string
		done := start(func() (_ model.Result, err error) {
			unshipped, err = s.Drain(t.Context())
			return model.Result{}, err
		})
		change := s.next()
		change.answer(messages.Code_OK)
		s.next().report(messages.LinkState_LINK_STREAMING, 10, 9)
		s.next().answer(messages.Code_NO_PRIMARY)
		s.next().report(messages.LinkState_LINK_SEEDING, 20, 15)
		s.next().report(messages.LinkState_LINK_STREAMING, 30, 15)
		if wantError(t, (<-done).err, nil); !change.GetLinkChange().GetDrain() || !slices.Equal(unshipped, []string{"locks"}) {
			t.Fatalf("sent %v, and got %q", change, unshipped)
		}
	})
}

func TestWaitLinkSaysWhyItGaveUp(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		ctx, cancel := context.WithCancel(t.Context())
		done := start(func() (model.Result, error) { return model.Result{}, s.WaitLink(ctx, "west") })
		s.next().report(messages.LinkState_LINK_BLOCKED, 10, 0)
		s.next() // It asks again only once it has read the report.
		cancel()
		err := (<-done).err
		if wantError(t, err, model.ErrUnavailable, context.Canceled); !strings.Contains(err.Error(), `tree "users" to site "west" is blocked: because`) {
			t.Fatal(err)
		}
	})
}

func TestALinkRemovedByALostCallIsRemoved(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		done := start(func() (model.Result, error) {
			return model.Result{}, s.ChangeLinks(t.Context(), &messages.LinkChange{Change: &messages.LinkChange_Remove{Remove: "west"}})
		})
		s.next().answer(messages.Code_UNKNOWN_OUTCOME)
		s.next().answer(messages.Code_NO_SUCH_LINK)
		wantError(t, (<-done).err, nil)
	})
}
