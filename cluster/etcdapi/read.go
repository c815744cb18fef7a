package etcdapi

import (
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// entryOverheadBytes is about what an entry of a reply takes besides its key and its value.
const entryOverheadBytes = 160

// freshness is what a read must be sure to see.
type freshness int

const (
	// own is whatever the node's copy has.
	own freshness = iota
	// acknowledged is at least what this node has ever told a client of, unless the node is cut off.
	acknowledged
	// linearizable is every write that any node has acknowledged.
	linearizable
)

func freshnessOf(serializable bool) freshness {
	if serializable {
		return acknowledged
	}
	return linearizable
}

func lookupOf(query *messages.HistoryQuery, stale bool) *messages.LookupRequest {
	return &messages.LookupRequest{History: query, Stale: stale}
}

func (s *Server) revisionsQuery() *messages.HistoryQuery {
	return &messages.HistoryQuery{Tree: s.config.Tree}
}

// readPage adds a page to what the call has gathered for its reply.
func (c *call) readPage(query *messages.HistoryQuery, fresh freshness) (*messages.HistoryPage, error) {
	if err := c.caller.Gather(c.ctx, c.replyBytes); err != nil {
		return nil, err
	}
	least := c.server.acknowledged.Load()
	// A node that has just started may still be applying what it showed its clients before.
	if least == 0 {
		fresh = linearizable
	}
	found, err := c.caller.Lookup(c.ctx, lookupOf(query, fresh != linearizable))
	// A mirror answers a write as soon as the primary does, which can be before its own copy has that.
	if errors.Is(err, model.ErrFutureRevision) && (query.Begun || (fresh == acknowledged && query.Revision <= least)) ||
		err == nil && fresh == acknowledged && found.History.Revisions.Latest < least && c.caller.Route().KnowsPrimary {
		found, err = c.caller.Lookup(c.ctx, lookupOf(query, false))
	}
	if err != nil {
		return nil, err
	}
	raise(&c.server.acknowledged, found.History.Revisions.Latest)
	c.replyBytes += sizeOf(found.History.Entries)
	return found.History, nil
}

// readPages passes on each page of a query, until visit returns false. They are all of one revision.
func (c *call) readPages(query *messages.HistoryQuery, fresh freshness, visit func(*messages.HistoryPage) (more bool, err error)) error {
	for ; query != nil; fresh = own {
		page, err := c.readPage(query, fresh)
		if err != nil {
			return err
		}
		query = model.RestOf(query, page)
		if more, err := visit(page); !more || err != nil {
			return err
		}
	}
	return nil
}

// skim is readPages for a visitor that keeps nothing.
func (c *call) skim(query *messages.HistoryQuery, fresh freshness, visit func(*messages.HistoryPage) (more bool)) error {
	return c.readPages(query, fresh, func(page *messages.HistoryPage) (bool, error) {
		c.replyBytes -= sizeOf(page.Entries)
		return visit(page), nil
	})
}

func (c *call) revisions(fresh freshness) (*messages.Revisions, error) {
	page, err := c.readPage(c.server.revisionsQuery(), fresh)
	return page.GetRevisions(), err
}

func sizeOf(entries []*messages.KeyValue) (sizeBytes int) {
	for _, entry := range entries {
		sizeBytes += len(entry.Key) + len(entry.Value) + entryOverheadBytes
	}
	return sizeBytes
}

// keyValueOf returns nil for nil.
func keyValueOf(entry *messages.KeyValue) *mvccpb.KeyValue {
	if entry == nil {
		return nil
	}
	return &mvccpb.KeyValue{
		Key: entry.Key, Value: entry.Value, Lease: int64(entry.Lease),
		CreateRevision: entry.Created, ModRevision: int64(entry.Time), Version: entry.Writes,
	}
}

func keyValuesOf(entries []*messages.KeyValue) []*mvccpb.KeyValue {
	all := make([]*mvccpb.KeyValue, len(entries))
	for i, entry := range entries {
		all[i] = keyValueOf(entry)
	}
	return all
}
