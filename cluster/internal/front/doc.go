// Package front is what a node's protocols need of HTTP: the server and its limits,
// routing, origin checks, bodies, deadlines and problems. It is not for import.
//
// The protocols are packages rest and rpc. Each is a [Router], whose routes translate
// between HTTP and a [service.Caller]. [NewHandler] joins them into one handler, which a
// host may mount in its own server. [Serve] runs it on a listener of the node's.
//
// A request passes, in order: the routers, the check of its origin if the node has no
// tokens, the service's admission, and the check of its query. Nothing reads the body
// before that, and no error repeats the path.
//
// A watch would never finish by itself, so it ends when its server begins to shut
// down, be that the node's or a host's. Its client then resumes elsewhere.
package front
