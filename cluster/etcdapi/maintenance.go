package etcdapi

import (
	"cmp"
	"hash/crc32"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// Clients choose their features by these, which are of the etcd that this package is tested against.
const protocolVersion, clusterVersion = "3.7.4", "3.7.0"

func (c *call) status(*pb.StatusRequest) (*pb.StatusResponse, error) {
	site, err := c.caller.OwnStatus(c.ctx)
	if err != nil {
		return nil, err
	}
	revisions, err := c.revisions(acknowledged)
	if err != nil {
		return nil, err
	}
	route, disk := c.caller.Route(), site.Disk
	reply := &pb.StatusResponse{
		Header: c.header(revisions.Latest), Version: protocolVersion, StorageVersion: clusterVersion, DowngradeInfo: new(pb.DowngradeInfo),
		RaftIndex: route.Applied, RaftAppliedIndex: route.Applied, IsLearner: isLearner(site.Role),
		DbSizeInUse: int64(disk.LiveBytes), DbSize: int64(disk.LiveBytes + disk.ReclaimableBytes + disk.PinnedBytes),
	}
	reply.RaftTerm, reply.DbSizeQuota = reply.Header.RaftTerm, reply.DbSize+int64(disk.FreeBytes)
	for _, m := range site.Members {
		if m.Name == site.Primary && m.Role == kv.RolePrimary {
			reply.Leader = idOf(m)
		}
	}
	if reply.Leader == 0 {
		reply.Errors = append(reply.Errors, rpctypes.ErrorDesc(rpctypes.ErrGRPCNoLeader))
	}
	for _, alarm := range alarmsOf(route) {
		reply.Errors = append(reply.Errors, alarm.String())
	}
	return reply, nil
}

func alarmsOf(route model.Route) []*pb.AlarmMember {
	if !route.DiskLow {
		return nil
	}
	return []*pb.AlarmMember{{MemberID: route.NodeID, Alarm: pb.AlarmType_NOSPACE}}
}

// alarm tells of this node's own disk. The alarm lasts for as long as its cause, so disarming it does nothing.
func (c *call) alarm(r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	revisions, err := c.revisions(acknowledged)
	reply := &pb.AlarmResponse{Header: c.header(revisions.GetLatest())}
	switch {
	case r.Action == pb.AlarmRequest_ACTIVATE:
		return nil, status.Error(codes.Unimplemented, "this is Heliograph, where a site is made to refuse writes with 'heliograph drain'")
	case r.Action == pb.AlarmRequest_GET && (r.Alarm == pb.AlarmType_NONE || r.Alarm == pb.AlarmType_NOSPACE):
		reply.Alarms = alarmsOf(c.caller.Route())
	}
	return reply, err
}

// defragment has nothing to do, since space comes back by itself.
func (c *call) defragment(*pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	return new(pb.DefragmentResponse), nil
}

func (c *call) hash(*pb.HashRequest) (*pb.HashResponse, error) {
	hashed, err := c.hashKV(new(pb.HashKVRequest))
	return &pb.HashResponse{Header: hashed.GetHeader(), Hash: hashed.GetHash()}, err
}

// hashKV hashes the tree as a revision left it, in this node's own copy.
func (c *call) hashKV(r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	var revisions *messages.Revisions
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	query := &messages.HistoryQuery{Tree: c.server.config.Tree, End: model.NoBound, Revision: max(0, r.Revision)}
	err := c.skim(query, acknowledged, func(page *messages.HistoryPage) bool {
		revisions = cmp.Or(revisions, page.Revisions)
		for _, entry := range page.Entries {
			encoded, _ := entry.MarshalVT() // It fails for no entry.
			sum.Write(encoded)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return &pb.HashKVResponse{
		Header: c.header(revisions.Latest), Hash: sum.Sum32(), CompactRevision: revisions.Compacted, HashRevision: cmp.Or(query.Revision, revisions.Latest),
	}, nil
}
