package transport

import (
	"slices"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestRaiseShutsOutAnOlderPeerButForHeartbeats(t *testing.T) {
	newer, older := start(t, Config{ID: 1, MaxLevel: 2}), start(t, Config{ID: 2})
	for _, pair := range [][2]*node{{newer, older}, {older, newer}} {
		from, to := pair[0], pair[1]
		from.Send(to.address, bulk(to.config.ID, 1, nil))
		from.Send(to.address, control(to.config.ID, 1))
		eventually.Holds(t, "both messages arrive", func() bool { return to.bulk.len() == 1 && to.control.len() == 1 })
	}

	newer.Require(2)
	for _, pair := range [][2]*node{{newer, older}, {older, newer}} {
		from, to := pair[0], pair[1]
		if _, err := from.Open(t.Context(), to.address, to.config.ID, KindSnapshot); err == nil {
			t.Fatalf("node %d opened a stream", from.config.ID)
		}
		eventually.Holds(t, "the old connection's end is reported", func() bool { return from.dropped.len() > 0 })
		dropped := from.dropped.len()
		from.Send(to.address, bulk(to.config.ID, 2, nil))
		eventually.Holds(t, "the append is dropped", func() bool { return from.dropped.len() > dropped })
		// A circuit keeps order, so the second heartbeat shows what became of the message before it.
		eventually.Holds(t, "heartbeats pass", func() bool {
			from.Send(to.address, control(to.config.ID, 2))
			from.Send(to.address, &messages.PeerMessage{Body: &messages.PeerMessage_Heartbeat{Heartbeat: new(messages.Heartbeat)}})
			return to.control.len() > 2
		})
		if to.bulk.len() != 1 || slices.ContainsFunc(to.control.all(), func(m *messages.Raft) bool { return m.GetIndex() == 2 }) {
			t.Fatalf("node %d got %v and %v", to.config.ID, to.bulk.all(), to.control.all())
		}
	}
}

func TestLinksIgnoreTheSitesLevel(t *testing.T) {
	newer, older := start(t, Config{ID: 1, MaxLevel: 2}), start(t, Config{ID: 2})
	newer.Require(2)
	must(newer.Open(t.Context(), older.address, 0, KindLink)).Close()
	must(older.Open(t.Context(), newer.address, 0, KindLink)).Close()
}
