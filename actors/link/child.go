package link

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// child is what a shipper and a receiver have in common. Either lives no longer
// than its connection.
type child struct {
	*Config
	connection       uint64
	name, peer, tree string
	// fence keeps a later primary from taking the child's steps.
	fence *messages.Fence

	out rules.Outbox
	now time.Time
	// calls numbers the steps. See Manager.newChild for where it starts.
	calls uint64
}

func childName(connection uint64, tree string) string { return fmt.Sprintf("%d/%s", connection, tree) }

func parseChildName(name string) (connection uint64, tree string) {
	number, tree, _ := strings.Cut(name, "/")
	connection, _ = strconv.ParseUint(number, 10, 64) // childName wrote it.
	return connection, tree
}

func (c *child) send(m *messages.LinkMessage) {
	m.Tree = c.tree
	c.out.Add(transmission(c.connection, m))
}

// submit sends a step to the log, and returns the id that its reply will have. The
// router passes it to the role actor unless the connection has ended, so that it
// cannot land among the steps of a later connection.
func (c *child) submit(step *messages.LinkStep) uint64 {
	c.calls++
	step.Site, step.Tree = c.peer, c.tree
	batch := &messages.Batch{LinkStep: step, Fence: c.fence}
	c.out.Tell(rules.Links, &messages.Call{Id: c.calls, ForChild: c.name, Request: &messages.Call_Batch{Batch: batch}})
	return c.calls
}

func (c *child) state(withEmpty bool) *messages.TreeState {
	return must(c.Source.TreeState(c.tree, c.peer, withEmpty))
}

func (c *child) reconcile(own, peer *messages.TreeState) accord {
	return reconcile(side{c.Site, own}, side{c.peer, peer})
}

// outcomeOf returns how a step ended, whether it was refused or applied.
func outcomeOf(reply *messages.Reply) (messages.Code, string) {
	if failed := reply.GetResult().GetExceptions(); reply.Code == messages.Code_OK && len(failed) > 0 {
		return failed[0].Code, cmp.Or(failed[0].Reason, map[messages.Code]string{
			messages.Code_WRONG_MODE:     "the tree has another mode there",
			messages.Code_TOO_MANY_TREES: "it has too many trees",
			messages.Code_TOO_LARGE:      "a limit on links, reversals, dictionaries or batches has been reached",
			messages.Code_INVALID:        "a record is malformed",
			messages.Code_REFUSED:        "another dictionary has that id",
		}[failed[0].Code])
	}
	return reply.Code, reply.Reason
}
