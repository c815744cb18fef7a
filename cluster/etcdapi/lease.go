package etcdapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// renewalsAtOnce is how many of a stream's renewals share a trip through the log. A client sends all its leases' on one stream.
const renewalsAtOnce = 64

func seconds(nanos uint64) int64 { return int64(nanos / uint64(time.Second)) }

func (c *call) grant(r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	if r.TTL > seconds(uint64(model.MaxTTL)) {
		return nil, rpctypes.ErrGRPCLeaseTTLTooLarge
	}
	id, ttl := cmp.Or(r.ID, 1+rand.Int64N(math.MaxInt64)), max(1, r.TTL)
	result, err := c.write(&c.caller, &messages.Op{Kind: messages.Op_GRANT, Lease: uint64(id), Ttl: uint64(ttl) * uint64(time.Second)})
	if err != nil {
		return nil, err
	}
	return &pb.LeaseGrantResponse{Header: c.header(result.More.Revision), ID: id, TTL: ttl}, nil
}

func (c *call) revoke(r *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	result, err := c.write(&c.caller, &messages.Op{Kind: messages.Op_REVOKE, Lease: uint64(r.ID)})
	if err != nil {
		return nil, err
	}
	return &pb.LeaseRevokeResponse{Header: c.header(result.More.Revision)}, nil
}

func (c *call) keepAlive() error {
	requests, failed := receiveAll[pb.LeaseKeepAliveRequest](c, renewalsAtOnce)
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for {
		var err error
		select {
		case first, open := <-requests:
			if !open {
				return <-failed
			}
			leases := []int64{first.ID}
			for len(requests) > 0 && len(leases) < renewalsAtOnce {
				leases = append(leases, (<-requests).ID)
			}
			err = c.renewAll(leases)
		case <-ticks.C:
			err = c.checkLeader()
		case <-c.ctx.Done():
			err = context.Cause(c.ctx)
		}
		if err != nil {
			return err
		}
	}
}

// renewAll answers in the order of the requests.
func (c *call) renewAll(leases []int64) error {
	replies, errs := make([]*pb.LeaseKeepAliveResponse, len(leases)), make([]error, len(leases))
	var renewing sync.WaitGroup
	for i, id := range leases {
		renewing.Go(func() { replies[i], errs[i] = c.renew(id) })
	}
	renewing.Wait()
	for i, reply := range replies {
		if errs[i] != nil {
			return errs[i]
		}
		if err := c.send(reply); err != nil {
			return err
		}
	}
	return nil
}

// renew has a caller of its own, so that renewals can run side by side, and end with a revoked token.
func (c *call) renew(id int64) (*pb.LeaseKeepAliveResponse, error) {
	caller := c.server.service.Identify(c.credentials)
	defer caller.Close()
	result, err := c.write(&caller, &messages.Op{Kind: messages.Op_RENEW, Lease: uint64(id)})
	revision := result.More.GetRevision()
	if errors.Is(err, model.ErrNoSuchLease) || errors.Is(err, model.ErrZeroLease) {
		var found *messages.Lookup
		found, err = caller.Lookup(c.ctx, lookupOf(c.server.revisionsQuery(), false))
		revision = found.GetHistory().GetRevisions().GetLatest()
	}
	// A TTL of 0 says that the lease is gone, so one of under a second is rounded up.
	return &pb.LeaseKeepAliveResponse{Header: c.header(revision), ID: id, TTL: seconds(result.More.GetTtl() + uint64(time.Second) - 1)}, err
}

func (c *call) timeToLive(r *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	request := &messages.LookupRequest{Lease: uint64(r.ID)}
	if r.Keys {
		request.LeaseTree = c.server.config.Tree
	}
	found, header, err := c.lookUpLeases(request)
	if err != nil {
		return nil, err
	}
	reply := &pb.LeaseTimeToLiveResponse{Header: header, ID: r.ID, TTL: -1}
	if lease := found.Lease; lease != nil {
		// Some time has passed, even if the leases' clock has yet to show it.
		reply.TTL, reply.GrantedTTL, reply.Keys = seconds(max(1, lease.Remaining)-1), max(1, seconds(lease.Ttl)), found.LeaseKeys
	}
	return reply, nil
}

func (c *call) listLeases(*pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error) {
	found, header, err := c.lookUpLeases(&messages.LookupRequest{Leases: new(messages.LeaseQuery)})
	if err != nil {
		return nil, err
	}
	reply := &pb.LeaseLeasesResponse{Header: header}
	for _, id := range found.Leases {
		reply.Leases = append(reply.Leases, &pb.LeaseStatus{ID: int64(id)})
	}
	return reply, nil
}

func (c *call) lookUpLeases(request *messages.LookupRequest) (*messages.Lookup, *pb.ResponseHeader, error) {
	revisions, err := c.revisions(linearizable)
	if err != nil {
		return nil, nil, err
	}
	request.Stale = true // The read above has passed the barrier.
	found, err := c.caller.Lookup(c.ctx, request)
	return found, c.header(revisions.Latest), err
}
