package session_test

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestASweepThatStopsMidwayIsAnUnknownOutcome(t *testing.T) {
	script(t, 0, func(t *testing.T, s *scripted) {
		var deleted int
		done := start(func() (last model.Result, err error) {
			last, deleted, err = s.Sweep(t.Context(), &messages.Write{Tree: "t", Ops: []*messages.Op{{Kind: messages.Op_DROP_TREE}}}, 0)
			return last, err
		})
		s.next().apply(&messages.WriteException{Deleted: 5, Resume: []byte("e")})
		second := s.next()
		second.answer(messages.Code_OVERLOADED)
		if wantError(t, (<-done).err, model.ErrUnknownOutcome); deleted != 5 || string(second.op().Resume) != "e" {
			t.Fatalf("deleted %d, and went on with %v", deleted, second.op())
		}
	})
}
