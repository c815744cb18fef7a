// Package etcdapi serves one history tree of a node in etcd's protocol: gRPC and its JSON form, on one
// port. Kubernetes, Patroni, etcdctl and etcd's client libraries can then use the site unchanged.
//
//	server, err := etcdapi.Serve(ctx, node, etcdapi.Config{Listen: "127.0.0.1:2379"})
//
// The port has the node's own TLS settings, tokens and budgets, and the leases are the site's. Any data
// node serves everything, and holds a write through a failover. [Import] moves a real etcd's keys.
//
// It is a package of its own because it brings in gRPC, and because etcd's messages are registered
// under file names such as rpc.proto, which a program may have taken for its own.
package etcdapi
