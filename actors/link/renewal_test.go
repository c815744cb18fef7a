package link

import (
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// The other site's cursor is ahead of a replaced primary just as it is of a site that was rolled back.
func TestRollbackIsLoggedOnlyOnceTheRenewalIsCommitted(t *testing.T) {
	for outcome, want := range map[messages.Code]int{messages.Code_OK: 1, messages.Code_DEPOSED: 0, messages.Code_UNKNOWN_OUTCOME: 0} {
		now := time.Unix(1000, 0)
		manager := NewManager(Config{Site: "east", Source: backlog{own: 1, peer: 2}, Codec: must(codec.New(codec.Options{}))})
		manager.links = []*outbound{{LinkSettings: &messages.LinkSettings{Site: "west"}, m: manager, connection: 1}}
		shipper := newShipper(child{Config: &manager.cfg, connection: 1, peer: "west", tree: "t"}, false, now)
		mailFrom(shipper, now, nil)

		ahead := must(backlog{own: 2, peer: 1}.TreeState("t", "east", true))
		ahead.Pairing.Cursor.Position = 1001
		shipper.welcomed(&messages.Ack{Status: messages.Ack_ACCEPTED}, ahead)
		effects := shipper.Flush(now)
		for _, effect := range effects {
			if mail, _ := effect.Message.(*messages.TreeMail); mail.GetStep().GetRenewal() != nil {
				manager.Step(now, mail)
			}
		}
		if manager.calls != 1 {
			t.Fatal("no renewal was proposed")
		}
		manager.Step(now, &messages.Reply{Id: manager.calls, Code: outcome})

		notes := 0
		for _, effect := range append(effects, manager.Flush(now)...) {
			if effect.To == rules.Monitor {
				notes++
			}
		}
		if notes != want {
			t.Errorf("a renewal that ended with %v was logged %d times", outcome, notes)
		}
	}
}
