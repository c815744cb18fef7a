package link

import (
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// newDormantPair has east call on west, whose link is dormant and whose step to wake it is held back.
func newDormantPair(t *testing.T) *pair {
	p := newPair(t, "*")
	p.west.dormant, p.west.delay = true, isStep
	p.west.tell(&messages.Changed{Links: true})
	p.runFor(time.Second)
	if len(p.west.delayed) != 1 || !p.west.manager.hasInbound("east") {
		t.Fatal("west was not called, or made no step to wake")
	}
	return p
}

// Without its connection, the caller would forget which trees wait for a decision.
func TestALinkKeepsItsCallerIfItOnlyWakes(t *testing.T) {
	for glob, keeps := range map[string]bool{"*": true, "t*": false} {
		p := newDormantPair(t)
		dials := p.east.manager.dials
		p.west.dormant, p.west.globs = false, []string{glob}
		p.west.tell(&messages.Changed{Links: true})
		p.west.resume()
		p.east.write("t-east", 1, 1)
		p.west.write("t-west", 1, 1)
		p.runFor(time.Second)
		if kept := p.east.manager.dials == dials; kept != keeps {
			t.Errorf("west woke with the trees %s, and east kept its connection: %v", glob, kept)
		}
		p.east.checkShipped("t-east")
		p.west.checkShipped("t-west")
	}
}

func TestADecisionIsRefusedForItsCause(t *testing.T) {
	p := newDormantPair(t)
	for s, want := range map[*site]string{p.east: "nothing to decide", p.west: "the link is down, so nothing was changed: this site was restored"} {
		_, refusal := s.manager.link(s.other.name).decide(new(messages.Resolution))
		if refusal.GetCode() != messages.Code_REFUSED || !strings.Contains(refusal.Reason, want) {
			t.Errorf("%s got %v", s.name, refusal)
		}
	}
}
