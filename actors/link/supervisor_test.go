package link

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// panicsFor makes a tree's shipper or receiver panic over a shipment, so many times.
func panicsFor(tree string, times int) func(string, proto.Message) bool {
	return func(child string, m proto.Message) bool {
		traffic, _ := m.(*messages.LinkTraffic)
		if !strings.HasSuffix(child, "/"+tree) || times == 0 || (m != permit && traffic.GetMessage().GetShipment() == nil) {
			return false
		}
		times--
		return true
	}
}

// failing has a child panic some times in a row, and returns the pause after each.
func (s *site) failing(child string, times int, provoke func()) (pauses []time.Duration) {
	var failedAt []time.Time
	_, tree := parseChildName(child)
	panics, earlier := panicsFor(tree, times), len(s.starts[child])
	s.panics = func(name string, m proto.Message) bool {
		if !panics(name, m) {
			return false
		}
		failedAt = append(failedAt, s.now)
		return true
	}
	provoke()
	for i := 0; len(s.starts[child]) < earlier+times && i < 1000; i++ {
		s.runFor(firstRestartPause)
	}
	s.runFor(2 * longestPause)
	for i, at := range s.starts[child][earlier:] {
		pauses = append(pauses, at.Sub(failedAt[i]))
	}
	return pauses
}

func TestChildThatPanicsIsRestartedAloneWithGrowingPauses(t *testing.T) {
	const ms = time.Millisecond
	for _, title := range []string{"the shipper", "the receiver at west"} {
		t.Run(title, func(t *testing.T) {
			p := newPair(t, "*")
			trees := p.east.startTrees(2)
			at, connection := p.east, p.east.manager.links[0].connection
			if title != "the shipper" {
				at, connection = p.west, FirstInbound+connection
			}
			child := childName(connection, "t0")
			provoke := func() {
				p.east.write("t0", 3, 1)
				p.east.write("t1", 3, 1)
				p.runFor(firstRestartPause / 2)
				if row := p.east.row("t0"); row.State != messages.LinkState_LINK_BLOCKED || row.Reason != title+" failed: boom" || row.GetLagWrites() != 3 {
					t.Fatalf("during the pause the status is %v", row)
				}
				p.east.checkShipped("t1")
			}
			check := func(times, stacks int, want ...time.Duration) {
				t.Helper()
				if pauses := at.failing(child, times, provoke); !slices.Equal(pauses, want) || at.logged("the stack") != stacks {
					t.Fatalf("the pauses were %v, not %v, and the log has %d stacks", pauses, want, at.logged("the stack"))
				}
				p.east.checkShipped(trees...)
			}

			check(9, 1, 100*ms, 200*ms, 400*ms, 800*ms, 1600*ms, 3200*ms, 6400*ms, 10*time.Second, 10*time.Second)
			check(1, 1, 10*time.Second)
			p.runFor(healthyAfter)
			check(2, 2, 100*ms, 200*ms)

			for _, s := range []*site{p.east, p.west} {
				for name, starts := range s.starts {
					if name != child && len(starts) > 1 || s.logged("link up") != 1 {
						t.Errorf("%s was started %d times, and the link %d", name, len(starts), s.logged("link up"))
					}
				}
			}
		})
	}
}

func TestShipperThatPanicsGivesBackItsPermitAndItsShareOfTheWindow(t *testing.T) {
	p := newPair(t, "*")
	trees := p.east.startTrees(2)
	p.west.delay = isStep
	p.east.write("t0", windowBytes/frameBytes-1, frameBytes)
	p.settle()
	p.east.panics = panicsFor("t0", 1)
	p.east.write("t0", 1, 1)
	p.settle()
	p.east.sent = nil
	p.east.write("t1", 10, frameBytes)
	if p.settle(); len(p.east.shipments()) != 10 || p.east.manager.links[0].window.permits != 0 {
		t.Fatalf("the other tree sent %d frames, and %d permits are out", len(p.east.shipments()), p.east.manager.links[0].window.permits)
	}
	p.west.resume()
	p.runFor(time.Second)
	p.east.checkShipped(trees...)
}

func TestPauseEndsWithTheConnection(t *testing.T) {
	p := newPair(t, "*")
	p.east.startTrees(1)
	connection := p.east.manager.links[0].connection
	p.east.panics = panicsFor("t0", 1)
	p.east.write("t0", 1, 1)
	p.settle()
	p.east.host(&messages.HangUp{Connection: connection})
	p.runFor(time.Minute)
	if p.east.checkShipped("t0"); len(p.east.starts[childName(connection, "t0")]) != 1 || len(p.east.children) != 1 {
		t.Fatal("a shipper was started for a connection that had ended")
	}
}
