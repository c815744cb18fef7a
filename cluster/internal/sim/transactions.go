package sim

import (
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// Each site has a shop that no link ships. Whatever has been supplied is in stock or on order.
const (
	stockTree  = secret + "local-stock"
	ordersTree = secret + "local-orders"
	inStock    = secret + "in-stock"
	supplied   = secret + "supplied"
)

// sessionKey is only ever put with a TTL. It is a loose key.
const sessionKey = looseKey + "-session"

// transaction joins writes to different trees.
func transaction(parts ...*messages.Write) *messages.Write {
	whole := new(messages.Write)
	for i, part := range parts {
		whole.Trees = append(whole.Trees, &messages.TreeRef{Name: part.Tree, Mode: part.Mode})
		for _, op := range part.Ops {
			op.Tree, whole.Ops = uint32(i), append(whole.Ops, op)
		}
	}
	return whole
}

func add(key string, amount int64) *messages.Op {
	return &messages.Op{Kind: messages.Op_ADD, Key: []byte(key), Amount: amount}
}

func (c *client) writeAtLevel2() {
	count := func(what string) func(*messages.BatchResult) {
		return func(result *messages.BatchResult) {
			if result != nil && isRefused(result) {
				what += " refused"
			}
			c.Counts[what]++
		}
	}
	switch choice := c.random.IntN(10); {
	case choice < 2 && len(c.shared) > 0:
		c.write(c.sharedTransaction(), count("shared transaction"))
	case choice < 5 && len(c.shared) > 0 && c.mayTouch():
		c.write(c.sessionWrite(), count("session"))
	case choice < 7:
		c.write(c.shopWrite(), count("sale"))
	default:
		c.useLease()
	}
}

func isRefused(result *messages.BatchResult) bool {
	return len(result.Exceptions) > 0 && result.Exceptions[0].Code != messages.Code_OK
}

func (c *client) shopWrite() *messages.Write {
	change, order := add(inStock, -1), op(messages.Op_PUT, c.oneOf(secret), c.freshValue())
	switch c.random.IntN(8) {
	case 0:
		return &messages.Write{Tree: stockTree, Mode: counter, Ops: ops(add(inStock, 1), add(supplied, 1))}
	case 1, 2:
		change.Amount, order.Kind, order.Value, order.IfPresent = 1, messages.Op_DELETE, nil, true
	default:
		change.AtLeast, order.IfAbsent = new(int64(0)), true
	}
	parts := []*messages.Write{{Tree: stockTree, Mode: counter, Ops: ops(change)}, {Tree: ordersTree, Ops: ops(order)}}
	if c.chance(50) {
		slices.Reverse(parts)
	}
	return transaction(parts...)
}

func (n *node) checkShop() {
	state := &n.disk.state
	counts := must(state.Lookup(&messages.LookupRequest{Keys: []*messages.ReadKey{
		{Tree: stockTree, Mode: counter, Key: []byte(inStock)}, {Tree: stockTree, Mode: counter, Key: []byte(supplied)},
	}})).Entries
	if stock, orders := counts[0].Count, int64(len(state.rows(ordersTree))); stock < 0 || stock+orders != counts[1].Count {
		n.fail("%s shows a part of a transaction: %d supplied, %d in stock and %d on order", n.name, counts[1].Count, stock, orders)
	}
}

// sharedTransaction writes two shared trees. Its last part may refuse it.
func (c *client) sharedTransaction() *messages.Write {
	check := op(messages.Op_CHECK, pick(c.world, localKeys...), "")
	check.IfAbsent = true
	parts := []*messages.Write{{Tree: localValues, Ops: ops(check)}}
	for _, part := range []*messages.Write{c.sharedWrite(), c.sharedWrite()} {
		if part.Tree != parts[0].Tree && part.Ops[0].Kind < messages.Op_DELETE_RANGE {
			parts = slices.Insert(parts, 0, part)
		}
	}
	return transaction(parts...)
}

// mayTouch holds back while a site at level 1, which no touch reaches, may be downstream.
func (c *client) mayTouch() bool {
	return !c.upheavals && c.allLinked() && !slices.ContainsFunc(c.sites, func(s *site) bool { return s.level() == messages.FirstLevel })
}

func (c *client) sessionWrite() *messages.Write {
	t := pick(c.world, c.shared...)
	next, ttl := op(messages.Op_TOUCH, sessionKey, ""), pick(c.world, 50*ms, 300*ms, time.Second, 24*time.Hour)
	switch choice := c.random.IntN(8); {
	case t.mode == counter:
		next, ttl = add(sessionKey, 1), min(ttl, time.Second)
	case t.mode != lww:
		return c.shopWrite()
	case choice < 2:
		next, ttl = op(messages.Op_PUT, sessionKey, c.freshValue()), min(ttl, time.Second)
	case choice == 2:
		next.Kind, ttl = messages.Op_DELETE, 0
	}
	next.Ttl = uint64(ttl)
	return &messages.Write{Tree: t.name, Mode: t.mode, Ops: ops(next)}
}

// checkSession lets a session that has ended at a site return only with its put, which a seed
// may bring again.
func (n *node) checkSession(t tree, rows []*messages.KeyValue) {
	var now uint64
	if i := slices.IndexFunc(rows, func(row *messages.KeyValue) bool { return string(row.Key) == sessionKey }); i >= 0 && t.mode == lww {
		now = rows[i].Time
	}
	if put := (session{t.name, now}); now != 0 && now != n.liveSessions[t.name] {
		if n.shownSessions[put] {
			n.fail("a session has come back in %s at %s, after it had ended", t.name, n.site.name)
		}
		n.shownSessions[put] = true
	}
	n.liveSessions[t.name] = now
}

// session is one put of sessionKey.
type session struct {
	tree string
	time uint64
}
