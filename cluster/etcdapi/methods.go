package etcdapi

import (
	"fmt"
	"iter"
	"path"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// method is one call of the protocol.
type method struct {
	// name is its own, such as Range, without its service's.
	name string
	// operation is the least that it needs. What it then asks of the service may need more.
	operation service.Operation
	serve     func(*call) error
	// streams is set if it lasts for as long as its client likes.
	streams bool
}

// methods has every one that etcd's module describes.
var methods = named(map[string]method{
	pb.KV_Range_FullMethodName:       unary(service.Read, (*call).getRange),
	pb.KV_RangeStream_FullMethodName: {operation: service.Read, serve: (*call).streamRange},
	pb.KV_Put_FullMethodName:         unary(service.Write, (*call).put),
	pb.KV_DeleteRange_FullMethodName: unary(service.Write, (*call).deleteRange),
	pb.KV_Txn_FullMethodName:         unary(service.Read, (*call).txn),
	pb.KV_Compact_FullMethodName:     unary(service.Write, (*call).compact),

	// A watch that may not be made is refused within its stream, as clients expect.
	pb.Watch_Watch_FullMethodName: {operation: service.Probe, serve: (*call).watch, streams: true},

	pb.Lease_LeaseGrant_FullMethodName:      unary(service.Write, (*call).grant),
	pb.Lease_LeaseRevoke_FullMethodName:     unary(service.Write, (*call).revoke),
	pb.Lease_LeaseKeepAlive_FullMethodName:  {operation: service.Write, serve: (*call).keepAlive, streams: true},
	pb.Lease_LeaseTimeToLive_FullMethodName: unary(service.Read, (*call).timeToLive),
	pb.Lease_LeaseLeases_FullMethodName:     unary(service.Read, (*call).listLeases),

	pb.Cluster_MemberList_FullMethodName:    unary(service.Probe, (*call).listMembers),
	pb.Cluster_MemberAdd_FullMethodName:     elsewhere("a member is added with 'heliograph serve --join'"),
	pb.Cluster_MemberRemove_FullMethodName:  elsewhere("a member is removed with 'heliograph member remove'"),
	pb.Cluster_MemberUpdate_FullMethodName:  elsewhere("a member moves with 'heliograph serve --advertise'"),
	pb.Cluster_MemberPromote_FullMethodName: elsewhere("a member gets a vote with 'heliograph member promote'"),

	pb.Maintenance_Status_FullMethodName:     unary(service.Read, (*call).status),
	pb.Maintenance_Alarm_FullMethodName:      unary(service.Read, (*call).alarm),
	pb.Maintenance_Hash_FullMethodName:       unary(service.Read, (*call).hash),
	pb.Maintenance_HashKV_FullMethodName:     unary(service.Read, (*call).hashKV),
	pb.Maintenance_Defragment_FullMethodName: unary(service.Read, (*call).defragment),
	pb.Maintenance_MoveLeader_FullMethodName: unary(service.Administer, (*call).moveLeader),
	pb.Maintenance_Snapshot_FullMethodName:   elsewhere("a site is saved with 'heliograph backup'"),
	pb.Maintenance_Downgrade_FullMethodName:  elsewhere("a site is held at a level with 'heliograph serve --max-level'"),

	pb.Auth_Authenticate_FullMethodName:         unary(service.Probe, (*call).authenticate),
	pb.Auth_AuthStatus_FullMethodName:           unary(service.Probe, (*call).authStatus),
	pb.Auth_AuthEnable_FullMethodName:           inTokenFile,
	pb.Auth_AuthDisable_FullMethodName:          inTokenFile,
	pb.Auth_UserAdd_FullMethodName:              inTokenFile,
	pb.Auth_UserGet_FullMethodName:              inTokenFile,
	pb.Auth_UserList_FullMethodName:             inTokenFile,
	pb.Auth_UserDelete_FullMethodName:           inTokenFile,
	pb.Auth_UserChangePassword_FullMethodName:   inTokenFile,
	pb.Auth_UserGrantRole_FullMethodName:        inTokenFile,
	pb.Auth_UserRevokeRole_FullMethodName:       inTokenFile,
	pb.Auth_RoleAdd_FullMethodName:              inTokenFile,
	pb.Auth_RoleGet_FullMethodName:              inTokenFile,
	pb.Auth_RoleList_FullMethodName:             inTokenFile,
	pb.Auth_RoleDelete_FullMethodName:           inTokenFile,
	pb.Auth_RoleGrantPermission_FullMethodName:  inTokenFile,
	pb.Auth_RoleRevokePermission_FullMethodName: inTokenFile,
})

func named(methods map[string]method) map[string]method {
	for fullName, m := range methods {
		m.name = path.Base(fullName)
		methods[fullName] = m
	}
	return methods
}

var inTokenFile = elsewhere("there are no users or roles; who may do what is in the file of 'heliograph serve --token-file'")

// elsewhere is a method whose job one of our own commands does.
func elsewhere(how string) method {
	return method{operation: service.Probe, serve: func(*call) error { return status.Error(codes.Unimplemented, "this is Heliograph, where "+how) }}
}

// unary is a method with one request and one reply.
func unary[Request any, P interface {
	*Request
	proto.Message
}, Reply proto.Message](operation service.Operation, answer func(*call, P) (Reply, error)) method {
	return method{operation: operation, serve: func(c *call) error {
		request := P(new(Request))
		if err := c.receiveOnly(request); err != nil {
			return err
		}
		reply, err := answer(c, request)
		if err != nil {
			return err
		}
		return c.sendLast(reply)
	}}
}

// describedMethods yields those of etcd's module, by their names in gRPC.
func describedMethods() iter.Seq2[string, protoreflect.MethodDescriptor] {
	return func(yield func(string, protoreflect.MethodDescriptor) bool) {
		services := pb.File_rpc_proto.Services()
		for i := range services.Len() {
			described := services.Get(i).Methods()
			for j := range described.Len() {
				if !yield(fmt.Sprintf("/%s/%s", services.Get(i).FullName(), described.Get(j).Name()), described.Get(j)) {
					return
				}
			}
		}
	}
}
