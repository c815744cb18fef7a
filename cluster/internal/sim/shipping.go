package sim

import (
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// watchLinks asks for the links' report again and again, as a wait for a link does.
func (s *site) watchLinks() {
	if s.abandoned {
		return
	}
	s.after(s.between(0, 4*heartbeat), s.watchLinks)
	p, t := s.primary(), pick(s.world, s.shared...)
	if p == nil {
		return
	}
	var written []*messages.KeyValue
	if !s.upheavals {
		written = p.disk.state.rows(t.name)
	}
	p.call(&messages.Call{Request: &messages.Call_LinkQuery{LinkQuery: new(messages.LinkQuery)}}, timing.Timeout, func(reply *messages.Reply) {
		s.shipping = reply.Links
		for _, row := range reply.Links.GetTrees() {
			if row.Tree == t.name && row.State == messages.LinkState_LINK_STREAMING && row.Acknowledged >= row.Head {
				s.checkShipped(t, written, s.sites[slices.Index(siteNames, row.Site)])
			}
		}
	})
}

// checkShipped holds a site to its word that another has caught up, going by the
// keys that are never deleted.
func (s *site) checkShipped(t tree, written []*messages.KeyValue, to *site) {
	for _, row := range written {
		key := string(row.Key)
		if isLoose(row.Key) || t.mode == set || (t.mode == lww && key != leftTwin && key != rightTwin) {
			continue
		}
		s.Counts["shipping confirmed"]++
		if !slices.ContainsFunc(to.sightings[t.name].rows, func(theirs *messages.KeyValue) bool {
			return string(theirs.Key) == key && theirs.Time >= row.Time && theirs.Count >= row.Count
		}) {
			s.fail("%s reports that %s has all of %s, but it lacks %v", s.name, to.name, t.name, row)
		}
	}
}

// notStreaming names a tree that was not, in the latest report, or returns "".
func (s *site) notStreaming() string {
	if s.shipping == nil {
		return s.name + " gives no report on its links"
	}
	for _, row := range s.shipping.Trees {
		if row.State != messages.LinkState_LINK_STREAMING || row.GetLagWrites() > 0 {
			return fmt.Sprintf("%s has %s to %s in %v, %d behind: %s", s.name, row.Tree, row.Site, row.State, row.GetLagWrites(), row.Reason)
		}
	}
	return ""
}
