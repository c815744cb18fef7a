package election

import (
	"bytes"
	"encoding/binary"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/heliograph-kv/heliograph/messages"
)

// reads are the barriers of linearizable reads. Each asks a majority whether
// the primary still is one; those that arrive meanwhile share the next round.
type reads struct {
	waiting []*messages.Call
	// asked has no calls while no round is under way.
	asked  readRound
	rounds uint64
	// confirmed rounds wait for the applier.
	confirmed []readRound
}

type readRound struct {
	calls []*messages.Call
	token []byte
	term  uint64
	since time.Time
	index uint64
}

func (c *Core) askReads() {
	r := &c.reads
	available := c.serving() || c.servingPeer() != nil
	if r.asked.calls != nil && (!available || r.asked.term != c.term || c.now.Sub(r.asked.since) >= c.cfg.Timeout) {
		c.refuseReads(r.asked.calls, "the primary could not confirm that it still is one")
		r.asked = readRound{}
	}
	if len(r.waiting) == 0 || r.asked.calls != nil {
		return
	}
	calls := r.waiting
	r.waiting = nil
	if !available {
		c.refuseReads(calls, c.whyNoPrimary().reason)
		return
	}
	// The boot keeps an answer meant for this node's last life from counting.
	r.rounds++
	token := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, c.cfg.Boot), r.rounds)
	r.asked = readRound{calls: calls, token: token, term: c.term, since: c.now}
	c.raft.ReadIndex(token)
}

func (c *Core) readConfirmed(read raft.ReadState) {
	if r := &c.reads; r.asked.calls != nil && bytes.Equal(read.RequestCtx, r.asked.token) {
		r.asked.index = read.Index
		r.confirmed, r.asked = append(r.confirmed, r.asked), readRound{}
	}
}

func (c *Core) answerReads() {
	r := &c.reads
	for ; len(r.confirmed) > 0; r.confirmed = r.confirmed[1:] {
		switch round := r.confirmed[0]; {
		case round.index <= c.applied():
			for _, call := range round.calls {
				c.answer(call, new(messages.Reply))
			}
		case c.now.Sub(round.since) >= 2*c.cfg.Timeout:
			c.refuseReads(round.calls, c.cfg.Name+" is still catching up")
		default:
			return
		}
	}
}

func (c *Core) refuseReads(calls []*messages.Call, reason string) {
	for _, call := range calls {
		c.answer(call, &messages.Reply{Code: messages.Code_NO_PRIMARY, Reason: reason})
	}
}
