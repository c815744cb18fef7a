package etcdapi

import (
	"errors"
	"slices"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func idOf(member kv.Member) uint64 {
	id, _ := strconv.ParseUint(member.ID, 16, 64) // The node wrote it.
	return id
}

func isLearner(role kv.Role) bool { return role == kv.RoleReplica || role == kv.RoleStandby }

// listMembers gives a client with no credentials only the addresses of the data nodes' ports for this
// protocol. Patroni asks for those before it authenticates.
func (c *call) listMembers(r *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	stranger := !c.credentials.HasToken && c.caller.TakesTokens() && c.caller.Lacks(service.Observe)
	observer := &c.caller
	if stranger {
		observer = c.server.self
	} else if r.Linearizable {
		if _, err := c.revisions(linearizable); err != nil {
			return nil, err
		}
	}
	site, err := observer.OwnStatus(c.ctx)
	if err != nil {
		return nil, err
	}
	reply := &pb.MemberListResponse{Header: c.header(0)}
	for _, m := range site.Members {
		member := &pb.Member{ID: idOf(m), IsLearner: isLearner(m.Role)}
		if m.Etcd != "" {
			member.ClientURLs = []string{m.Etcd}
		}
		if !stranger {
			if member.Name = m.Name; m.Address != "" {
				member.PeerURLs = []string{"heliograph://" + m.Address}
			}
		}
		if !stranger || m.Etcd != "" {
			reply.Members = append(reply.Members, member)
		}
	}
	return reply, nil
}

func (c *call) moveLeader(r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	site, err := c.caller.OwnStatus(c.ctx)
	if err != nil {
		return nil, err
	}
	target := slices.IndexFunc(site.Members, func(m kv.Member) bool { return idOf(m) == r.TargetID })
	if target < 0 {
		return nil, rpctypes.ErrGRPCBadLeaderTransferee
	}
	if _, err = c.caller.Failover(c.ctx, site.Members[target].Name); errors.Is(err, model.ErrRefused) {
		return nil, rpctypes.ErrGRPCBadLeaderTransferee
	}
	return &pb.MoveLeaderResponse{Header: c.header(0)}, err
}
