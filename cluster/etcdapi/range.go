package etcdapi

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

func checkRange(r *pb.RangeRequest) error {
	switch {
	case len(r.GetKey()) == 0:
		return rpctypes.ErrGRPCEmptyKey
	case pb.RangeRequest_SortOrder_name[int32(r.SortOrder)] == "", pb.RangeRequest_SortTarget_name[int32(r.SortTarget)] == "":
		return rpctypes.ErrGRPCInvalidSortOption
	}
	return nil
}

func (c *call) getRange(r *pb.RangeRequest) (*pb.RangeResponse, error) {
	if err := checkRange(r); err != nil {
		return nil, err
	}
	reply, err := c.readRange(r, c.queryOf(r), freshnessOf(r.Serializable))
	if err != nil {
		return nil, err
	}
	reply.Header = c.header(reply.Header.Revision)
	return reply, nil
}

func (c *call) queryOf(r *pb.RangeRequest) *messages.HistoryQuery {
	return &messages.HistoryQuery{
		Tree: c.server.config.Tree, Key: r.Key, End: r.RangeEnd, Revision: max(0, r.Revision),
		KeysOnly: r.KeysOnly && r.SortTarget != pb.RangeRequest_VALUE, CountOnly: r.CountOnly,
	}
}

func hasFilters(r *pb.RangeRequest) bool {
	return r.MinModRevision != 0 || r.MaxModRevision != 0 || r.MinCreateRevision != 0 || r.MaxCreateRevision != 0
}

func passesFilters(r *pb.RangeRequest, entry *messages.KeyValue) bool {
	within := func(revision, least, most int64) bool { return revision >= least && (most == 0 || revision <= most) }
	return within(int64(entry.Time), r.MinModRevision, r.MaxModRevision) && within(entry.Created, r.MinCreateRevision, r.MaxCreateRevision)
}

// sortEntries leaves those that tie in the order of their keys.
func sortEntries(r *pb.RangeRequest, entries []*messages.KeyValue) {
	slices.SortFunc(entries, func(a, b *messages.KeyValue) int {
		order := bytes.Compare(a.Key, b.Key)
		tie := order
		switch r.SortTarget {
		case pb.RangeRequest_VERSION:
			order = cmp.Compare(a.Writes, b.Writes)
		case pb.RangeRequest_CREATE:
			order = cmp.Compare(a.Created, b.Created)
		case pb.RangeRequest_MOD:
			order = cmp.Compare(a.Time, b.Time)
		case pb.RangeRequest_VALUE:
			order = bytes.Compare(a.Value, b.Value)
		}
		if r.SortOrder == pb.RangeRequest_DESCEND {
			order = -order
		}
		return cmp.Or(order, tie)
	})
}

// readRange returns a reply whose header has only the tree's latest revision.
func (c *call) readRange(r *pb.RangeRequest, query *messages.HistoryQuery, fresh freshness) (*pb.RangeResponse, error) {
	limit := math.MaxInt
	if r.Limit > 0 {
		limit = int(min(r.Limit, math.MaxInt-1))
	}
	// A limit can end the read only if the keys come in the order wanted. Given a target and no
	// order, etcd sorts just the first keys, and one more.
	sorts := r.SortTarget != pb.RangeRequest_KEY
	query.Reverse = !sorts && r.SortOrder == pb.RangeRequest_DESCEND
	if r.Limit > 0 && !hasFilters(r) && (!sorts || r.SortOrder == pb.RangeRequest_NONE) {
		if query.Limit, query.Count = int64(limit), true; sorts {
			query.Limit++
		}
	}
	var reply *pb.RangeResponse
	var kept []*messages.KeyValue
	counted, before := query.Count || query.CountOnly, c.replyBytes
	keepBest := func() {
		if sorts {
			sortEntries(r, kept)
		}
		if len(kept) > limit {
			reply.More, kept = true, slices.Delete(kept, limit, len(kept))
			c.replyBytes = before + sizeOf(kept)
		}
	}
	err := c.readPages(query, fresh, func(page *messages.HistoryPage) (bool, error) {
		if reply == nil {
			reply = &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: page.Revisions.Latest}}
			if counted {
				reply.Count, reply.More = page.Count, !r.CountOnly && page.Count > int64(limit)
			}
		}
		if !counted {
			reply.Count += int64(len(page.Entries))
		}
		for i, entry := range page.Entries {
			if passesFilters(r, entry) {
				kept = append(kept, entry)
			} else {
				c.replyBytes -= sizeOf(page.Entries[i : i+1])
			}
		}
		if len(kept)/2 > limit {
			keepBest()
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	if keepBest(); c.replyBytes > service.MaxGatheredBytes {
		return nil, service.ErrLargeReply
	}
	reply.Kvs = keyValuesOf(bare(r, kept))
	return reply, nil
}

// bare leaves out what etcd does when only keys are wanted. Unless it sorts by value, that includes the lease.
func bare(r *pb.RangeRequest, entries []*messages.KeyValue) []*messages.KeyValue {
	for i := 0; i < len(entries) && r.KeysOnly; i++ {
		if entries[i].Value = nil; r.SortTarget != pb.RangeRequest_VALUE {
			entries[i].Lease = 0
		}
	}
	return entries
}

// streamRange sends each page as it is read, and the header and the count with the last.
func (c *call) streamRange() error {
	r := new(pb.RangeRequest)
	if err := c.receiveOnly(r); err != nil {
		return err
	}
	switch err := checkRange(r); {
	case err != nil:
		return err
	case r.SortOrder != pb.RangeRequest_NONE && (r.SortOrder != pb.RangeRequest_ASCEND || r.SortTarget != pb.RangeRequest_KEY):
		return status.Error(codes.Unimplemented, "RangeStream does not support custom sort orders")
	case hasFilters(r):
		return status.Error(codes.Unimplemented, "RangeStream does not support revision filters")
	}
	query := c.queryOf(r)
	query.Limit, query.Count = max(0, r.Limit), r.Limit > 0
	var first *messages.HistoryPage
	var sent int64
	for fresh := freshnessOf(r.Serializable); query != nil; fresh = own {
		page, err := c.readPage(query, fresh)
		if err != nil {
			return err
		}
		first, query, sent = cmp.Or(first, &messages.HistoryPage{Count: page.Count, Revisions: page.Revisions}), model.RestOf(query, page), sent+int64(len(page.Entries))
		part := &pb.RangeResponse{Kvs: keyValuesOf(bare(r, page.Entries))}
		if query == nil {
			part.Header, part.More, part.Count = c.header(first.Revisions.Latest), page.More, max(sent, first.Count)
		}
		if err := c.send(&pb.RangeStreamResponse{RangeResponse: part}); err != nil {
			return err
		}
		c.dropReply()
	}
	return nil
}
