package kv_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// countingListener counts the connections that it has accepted.
type countingListener struct {
	net.Listener
	accepted atomic.Int64
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

func TestAClientDiscoversTheNodesThatAdvertiseAndNoOthers(t *testing.T) {
	t.Parallel()
	const token = "the-token-of-the-client"
	for _, role := range []cluster.Role{cluster.RoleData, cluster.RoleWitness} {
		t.Run("from a "+string(role)+" node", func(t *testing.T) {
			ctx := patient(t)
			roles := map[string]cluster.Role{"given": role, "advertising": cluster.RoleData, "quiet": cluster.RoleData}
			founders, peers, apis := map[string]string{}, map[string]net.Listener{}, map[string]*countingListener{}
			for name := range roles {
				peers[name], apis[name] = listen(t), &countingListener{Listener: listen(t)}
				founders[name] = peers[name].Addr().String()
			}
			nodes := map[string]*cluster.Node{}
			for name, role := range roles {
				network := cluster.NetworkConfig{Listener: peers[name], APIListener: apis[name]}
				if name == "advertising" {
					network.AdvertiseAPI = apis[name].Addr().String()
				}
				nodes[name] = open(t, cluster.Config{
					Name: name, Role: role, Site: cluster.SiteConfig{Founders: founders}, Network: network,
					Security: cluster.SecurityConfig{Tokens: map[string]cluster.Access{token: cluster.AccessWrite}},
				})
			}
			client := must(kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{nodes["given"].APIAddr()}, Token: token, Discover: true}))
			defer client.Close()

			// A client looks for the primary, so this is when it would be tempted to guess.
			eventually.Holds(t, "the quiet node is the primary", func() bool { return errorOf(nodes["quiet"].Failover(ctx, "quiet")) == nil })
			eventually.Holds(t, "the client dials the node that advertises", func() bool {
				check(t, errorOf(client.Tree("t").Put(ctx, "before", nil)))
				return apis["advertising"].accepted.Load() > 0
			})
			check(t, nodes["given"].Close())
			check(t, errorOf(client.Tree("t").Put(ctx, "after", nil)))
			wantScan(t, client.Tree("t"), []string{"after=", "before="})
			wantEqual(t, apis["quiet"].accepted.Load(), 0)
		})
	}
}
