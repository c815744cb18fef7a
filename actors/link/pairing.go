package link

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

// accord is whether two sites may merge a tree. Both ends work it out from the
// same two states, so they agree.
type accord struct {
	// conflict says what an operator must decide, if anything.
	conflict    string
	modesDiffer bool
	// mismatch says why the two links' settings do not fit, which no decision mends.
	mismatch string
	// pair is set if this site must first start its pairing afresh.
	pair *messages.Pair
}

// side is one site's state of a tree.
type side struct {
	site string
	*messages.TreeState
}

// pairedWith reports whether the side's pairing is between the present incarnations.
func (s side) pairedWith(other side) bool {
	p := s.Pairing
	return p.GetOwnIncarnation() == s.Incarnation && p.GetPeerIncarnation() == other.Incarnation && !p.GetLapsed() && !p.GetDisputed()
}

// decided reports whether an operator at this side has decided since the other last did.
func (s side) decided(other side) bool {
	return s.pairedWith(other) && s.Pairing.Round > other.Pairing.GetRound()
}

// doubt says why the side's own record makes merging unsafe, or "". Merging old
// data is not wrong, but it can bring back keys whose tombstones are long gone.
func (s side) doubt(other side) string {
	p := s.Pairing
	known := p.GetPeerIncarnation() != 0
	otherReturned, returned := known && p.PeerIncarnation != other.Incarnation, known && p.OwnIncarnation != s.Incarnation
	receiver, sender := s, other
	if s.Flow == messages.Flow_FLOW_SENDS {
		receiver, sender = other, s
	}
	switch {
	case p.GetDisputed() && !receiver.Empty:
		return fmt.Sprintf("%s receives this tree from %s, but may hold writes that %[2]s lacks", receiver.site, sender.site)
	// A site that has lost everything has nothing old to bring back, and knows of
	// no delete that old data could undo. One that was emptied by deletes does.
	case otherReturned && (other.Empty || !other.Inherited), returned && s.Empty:
		return ""
	case p.GetLapsed() && !other.Empty:
		return fmt.Sprintf("%s had removed the link for longer than the tombstone age", s.site)
	case otherReturned:
		return fmt.Sprintf("%s has returned with old data (it was restored, recovered or rolled back)", other.site)
	case returned:
		return fmt.Sprintf("%s has returned with old data (it was restored, recovered or rolled back)", s.site)
	}
	return ""
}

// mismatch says why two sites' parts in a tree do not go together, or "".
func mismatch(own, peer side) string {
	const twoWay, sends, receives = messages.Flow_FLOW_TWO_WAY, messages.Flow_FLOW_SENDS, messages.Flow_FLOW_RECEIVES
	if peer.Flow > own.Flow {
		own, peer = peer, own
	}
	switch {
	case own.Flow > receives:
		return fmt.Sprintf("%s receives this tree from two sites, since one took it by force: take it off one of those links", own.site)
	case own.Flow != twoWay && peer.Flow == twoWay:
		return fmt.Sprintf("the tree is one-way at %s but two-way at %s: both need level 2, and one must --send it and the other --receive it", own.site, peer.site)
	case own.Flow == sends && peer.Flow == sends:
		return "both sites have this tree as theirs to write: one must --receive it"
	case own.Flow == receives && peer.Flow == receives && !own.Turned && !peer.Turned:
		return "both sites receive this tree, so neither writes it: one must --send it"
	}
	return ""
}

func reconcile(own, peer side) accord {
	if reason := mismatch(own, peer); reason != "" {
		return accord{mismatch: reason}
	}
	if !own.Empty && !peer.Empty && own.Mode != peer.Mode {
		return accord{modesDiffer: true, conflict: fmt.Sprintf(
			"the tree is %s at %s but %s at %s: run 'link resolve --discard-local' at the site whose copy is to go",
			messages.Word(own.Mode), own.site, messages.Word(peer.Mode), peer.site)}
	}
	if !own.decided(peer) && !peer.decided(own) {
		for _, doubt := range []string{own.doubt(peer), peer.doubt(own)} {
			if doubt != "" {
				return accord{conflict: doubt + ": run 'link resolve' with --merge, or with --discard-local at the site whose copy is to go"}
			}
		}
	}
	round := max(own.Pairing.GetRound(), peer.Pairing.GetRound())
	if own.pairedWith(peer) && own.Pairing.Round == round {
		return accord{}
	}
	return accord{pair: &messages.Pair{
		PeerIncarnation: peer.Incarnation, Round: round, OwnIncarnation: own.Incarnation, OwnRound: own.Pairing.GetRound(),
	}}
}
