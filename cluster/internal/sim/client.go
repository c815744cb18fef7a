package sim

import (
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// client makes one call at a time, through any data node of its site. Like a
// session's lane, it sends a write again unchanged until it knows its fate.
type client struct {
	*site
	number              int
	lane, sequence      uint64
	clock               uint64
	busy                bool
	lastWrite, lastRead time.Duration
	// seen is the value that it last saw under each local key.
	seen map[string]string
	holding
}

// reader is a client that writes only in a calm, and so is never stuck behind a
// primary that is cut off.
const reader = 3

func (s *site) addClient() {
	c := &client{site: s, number: len(s.clients), lane: s.next(), seen: map[string]string{}}
	s.clients = append(s.clients, c)
	c.rest()
}

// rest mixes bursts, which keep several entries in flight, with pauses.
func (c *client) rest() {
	c.busy = false
	c.after(c.between(0, pick(c.world, 2*ms, c.thinkTime, 2*c.thinkTime)), func() {
		c.busy = true
		switch {
		case c.abandoned:
		case c.quiet:
			c.rest()
		case c.calm && c.lastRead < c.lastWrite:
			c.read()
		case !c.calm && c.number == reader:
			c.read()
		case c.upgrades && c.chance(10):
			c.tryLevel2()
		case c.keepsPast && !c.calm && c.level() > messages.FirstLevel && c.chance(40):
			c.writePast()
		case !c.calm && c.level() > messages.FirstLevel && c.chance(35):
			c.writeAtLevel2()
		case c.oneWay && c.allLinked() && c.chance(50):
			c.writeOneWay()
		case len(c.shared) > 0 && c.chance(75):
			c.write(c.sharedWrite(), func(*messages.BatchResult) {})
		case !c.calm && c.chance(50):
			c.read()
		default:
			c.writeLocal()
		}
	})
}

func (c *client) patience() time.Duration { return c.between(100*ms, time.Second) }

// write passes the result to done, or nil if the site can no longer say.
func (c *client) write(write *messages.Write, done func(*messages.BatchResult)) {
	c.sequence++
	batch, began := &messages.Batch{Lane: c.lane, Sequence: c.sequence, After: c.clock, Writes: []*messages.Write{write}}, c.now
	c.tell(c.name, "client %d writes %v", c.number, describeWrite{write})
	c.sentAt[batchID{c.lane, c.sequence}] = began
	var attempt func()
	attempt = func() {
		n := c.anyDataNode()
		n.call(&messages.Call{Request: &messages.Call_Batch{Batch: batch}}, c.patience(), func(reply *messages.Reply) {
			c.clock = max(c.clock, reply.Clock)
			switch {
			case c.abandoned:
				return
			case reply.Code == messages.Code_OK:
				c.lastWrite = began
				c.Counts["write acknowledged"]++
				done(reply.Result)
			case reply.Code == messages.Code_FORGOTTEN:
				c.Counts["write forgotten"]++
				done(nil)
			default:
				c.after(c.between(ms, 100*ms), attempt)
				return
			}
			c.tell(c.name, "client %d gets %v with %d copies through %s", c.number, reply.Code, reply.Copies, n.name)
			c.rest()
		})
	}
	attempt()
}

func (c *client) read() {
	n, key, began := c.anyDataNode(), pick(c.world, localKeys...), c.now
	acknowledged := c.acknowledged
	l, op := n.life, c.history.begin(c, request{kind: get, key: key})
	n.call(messages.BarrierCall(), c.patience(), func(reply *messages.Reply) {
		if reply.Code == messages.Code_OK && n.life == l {
			if n.disk.state.applied().index < acknowledged.index {
				c.fail("%s answers a read without entry %v, which was acknowledged before the read began", n.name, acknowledged)
			}
			value := n.disk.state.localValue(key)
			c.seen[key], c.lastRead = value, began
			c.Counts["read answered"]++
			c.history.end(c, op, response{known: true, value: value})
			c.tell(c.name, "client %d reads %s = %q through %s", c.number, key, value, n.name)
		}
		c.rest()
	})
}
