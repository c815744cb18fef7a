package link

import (
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestWhenAnOperatorMustDecide(t *testing.T) {
	type change func(*messages.TreeState)
	var (
		emptied  change = func(s *messages.TreeState) { s.Empty = true }
		restored change = func(s *messages.TreeState) { s.Incarnation, s.Inherited = s.Incarnation+10, true }
		wiped    change = func(s *messages.TreeState) { s.Incarnation, s.Pairing = s.Incarnation+10, nil }
		lapsed   change = func(s *messages.TreeState) { s.Pairing.Lapsed = true }
		counts   change = func(s *messages.TreeState) { s.Mode = messages.Mode_MODE_COUNTER }
	)
	for name, test := range map[string]struct {
		east, west []change
		decide     bool
	}{
		"nothing has happened": {nil, nil, false},
		"restored":             {[]change{restored}, nil, true},
		"restored, and the other has deleted all": {[]change{restored}, []change{emptied}, true},
		"restored with nothing":                   {[]change{restored, emptied}, nil, false},
		"wiped, and written to since":             {[]change{wiped}, nil, false},
		"restored, and the other wiped":           {[]change{restored}, []change{wiped}, false},
		"lapsed":                                  {[]change{lapsed}, nil, true},
		"lapsed, and has deleted all":             {[]change{lapsed, emptied}, nil, true},
		"lapsed, and the other has nothing":       {[]change{lapsed}, []change{emptied}, false},
		"two modes":                               {[]change{counts}, nil, true},
		"two modes, one of an empty tree":         {[]change{counts, emptied}, nil, false},
	} {
		after := func(site string, own, peer uint64, changes []change) side {
			state := &messages.TreeState{Incarnation: own, Pairing: &messages.Pairing{OwnIncarnation: own, PeerIncarnation: peer}}
			for _, apply := range changes {
				apply(state)
			}
			return side{site, state}
		}
		east, west := after("east", 1, 2, test.east), after("west", 2, 1, test.west)
		for _, conflict := range []string{reconcile(east, west).conflict, reconcile(west, east).conflict} {
			if (conflict != "") != test.decide {
				t.Errorf("%s: the conflict is %q", name, conflict)
			}
		}
	}
}
