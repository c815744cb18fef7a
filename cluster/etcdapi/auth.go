package etcdapi

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// authenticate takes a token as the password, whatever the name, and gives it back. So any node
// knows it, and it lasts until it leaves the token file.
func (c *call) authenticate(r *pb.AuthenticateRequest) (*pb.AuthenticateResponse, error) {
	if !c.caller.TakesTokens() {
		return nil, rpctypes.ErrGRPCAuthNotEnabled
	}
	claimed := c.server.service.Identify(service.Credentials{Token: r.Password, HasToken: true, Address: c.credentials.Address})
	if claimed.Admit(service.Greet) != nil {
		return nil, rpctypes.ErrGRPCAuthFailed
	}
	return &pb.AuthenticateResponse{Header: c.header(0), Token: r.Password}, nil
}

func (c *call) authStatus(*pb.AuthStatusRequest) (*pb.AuthStatusResponse, error) {
	return &pb.AuthStatusResponse{Header: c.header(0), Enabled: !c.caller.Anonymous()}, nil
}
