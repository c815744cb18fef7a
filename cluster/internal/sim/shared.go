package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// secret begins every tree's name, key and value, to be looked for on the way to a witness.
const (
	secret       = "user."
	sharedPrefix = secret + "shared-"
)

const (
	lww      = messages.Mode_MODE_LWW
	counter  = messages.Mode_MODE_COUNTER
	set      = messages.Mode_MODE_SET
	register = messages.Mode_MODE_REGISTER
)

// The keys of shared trees. Of most, the end can be told from the writes alone.
// Of the loose ones it depends on what each site had seen, so sites need only agree.
const (
	plainKey  = secret + "plain"
	looseKey  = secret + "loose"
	briefKey  = secret + "brief"
	largeKey  = secret + "large"
	leftTwin  = secret + "twin-left"
	rightTwin = secret + "twin-right"
)

// tree is a tree that links ship, and how clients write to it. Values are never
// used twice, except under largeKey and in a loose set.
type tree struct {
	name  string
	mode  messages.Mode
	write func(c *client, tree string, mayDelete bool) []*messages.Op
}

var sharedTrees = []tree{
	{sharedPrefix + "values", lww, (*client).valueOps},
	{sharedPrefix + "more-values", lww, (*client).valueOps},
	{sharedPrefix + "counters", counter, (*client).counterOps},
	{sharedPrefix + "sets", set, (*client).setOps},
	{sharedPrefix + "registers", register, (*client).registerOps},
}

// largeValues are worth eliding.
var largeValues = []string{secret + strings.Repeat("a", 4<<10), secret + strings.Repeat("b", 4<<10)}

func (w *world) freshValue() string { return fmt.Sprint(secret, w.next()) }

func op(kind messages.Op_Kind, key, value string) *messages.Op {
	return &messages.Op{Kind: kind, Key: []byte(key), Value: []byte(value)}
}

func ops(list ...*messages.Op) []*messages.Op { return list }

func (c *client) oneOf(prefix string) string { return fmt.Sprint(prefix, c.random.IntN(3)) }

func (c *client) sharedWrite() *messages.Write {
	t := pick(c.world, c.shared...)
	if c.upheavals && c.chance(6) {
		if c.chance(50) {
			return &messages.Write{Tree: t.name, Ops: ops(op(messages.Op_DROP_TREE, "", ""))}
		}
		// It is refused unless the tree is new or was dropped.
		other := pick(c.world, sharedTrees...)
		t.mode, t.write = other.mode, other.write
	}
	mayDelete := c.upheavals || c.allLinked()
	if mayDelete && c.chance(4) {
		return &messages.Write{Tree: t.name, Ops: ops(&messages.Op{Kind: messages.Op_DELETE_RANGE, Key: []byte(looseKey), End: []byte(looseKey + "~")})}
	}
	return &messages.Write{Tree: t.name, Mode: t.mode, Ops: t.write(c, t.name, mayDelete)}
}

func (c *client) valueOps(_ string, mayDelete bool) []*messages.Op {
	value := c.freshValue()
	switch choice := c.random.IntN(10); {
	case choice < 2 && mayDelete:
		return ops(op(messages.Op_DELETE, c.oneOf(plainKey), ""))
	case choice == 2 && mayDelete:
		return ops(op(messages.Op_DELETE, c.oneOf(plainKey), ""), op(messages.Op_PUT, c.oneOf(plainKey), value))
	case choice == 3 && mayDelete:
		brief := op(messages.Op_PUT, c.oneOf(briefKey), value)
		brief.Ttl = uint64(pick(c.world, 0, 50*ms, 500*ms, time.Second))
		return ops(brief)
	case choice == 4 || choice == 5:
		return ops(op(messages.Op_PUT, leftTwin, value), op(messages.Op_PUT, rightTwin, value))
	case choice == 6 && c.elide:
		return ops(op(messages.Op_PUT, largeKey, pick(c.world, largeValues...)))
	}
	return ops(op(messages.Op_PUT, c.oneOf(pick(c.world, plainKey, plainKey, looseKey)), value))
}

func (c *client) counterOps(_ string, mayDelete bool) []*messages.Op {
	add := func(key string) *messages.Op { return add(key, 1+c.random.Int64N(1000)) }
	switch choice := c.random.IntN(5); {
	case choice == 0 && mayDelete:
		return ops(op(messages.Op_DELETE, c.oneOf(looseKey), ""))
	case choice == 1:
		return ops(add(c.oneOf(plainKey)), add(c.oneOf(looseKey)))
	}
	return ops(add(c.oneOf(pick(c.world, plainKey, looseKey))))
}

func (c *client) setOps(tree string, mayDelete bool) []*messages.Op {
	switch choice := c.random.IntN(8); {
	case choice < 3 && mayDelete:
		// It removes a member that its site has seen, so that must go for good.
		if rows := c.sightings[tree].rows; len(rows) > 0 {
			row := pick(c.world, rows...)
			return ops(op(messages.Op_REMOVE, string(row.Key), string(row.Value)))
		}
	case choice == 3 && mayDelete:
		return ops(op(messages.Op_DELETE, c.oneOf(looseKey), ""))
	case choice < 6:
		return ops(op(messages.Op_INSERT, c.oneOf(looseKey), c.oneOf(secret)))
	}
	return ops(op(messages.Op_INSERT, c.oneOf(plainKey), c.freshValue()))
}

func (c *client) registerOps(_ string, mayDelete bool) []*messages.Op {
	if mayDelete && c.chance(25) {
		return ops(op(messages.Op_DELETE, c.oneOf(looseKey), ""))
	}
	return ops(op(messages.Op_PUT, c.oneOf(pick(c.world, plainKey, looseKey)), c.freshValue()))
}

// describeWrite is formatted only if it is traced.
type describeWrite struct{ *messages.Write }

func (w describeWrite) String() string {
	text := []byte(w.Tree)
	for _, op := range w.Ops {
		if text = fmt.Appendf(text, " %v %s %.20s", op.Kind, op.Key, op.Value); op.Amount != 0 {
			text = fmt.Append(text, op.Amount)
		}
	}
	return string(text)
}
