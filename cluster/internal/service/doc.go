// Package service is what a node offers to callers, whatever protocol they speak.
// It is not for import, and knows nothing of HTTP.
//
// A front turns each request into a [Caller], calls its methods, and closes it:
//
//	caller := service.Identify(credentials)
//	defer caller.Close()
//	result, err := caller.Write(ctx, write, 0)
//
// The program that embeds the node is a caller too, [Service.Host], which may do
// everything and is held to no budget.
//
// # Access
//
// Each method of a caller names its [Operation], and one table says what access that
// needs and whether a witness serves it. So a front cannot forget a check. It may also
// call [Caller.Admit] itself, to refuse a request before it reads the body. The methods
// also hold a caller to its token's trees (scope.go), and write the audit (audit.go).
//
// # Two ways to call
//
// A caller's own methods go through the node's one session. They merge with other
// callers', wait for a primary, and are retried through a failover; a write takes
// effect at most once. [Caller.Once] is for a client that has a session of its own: its
// methods make a single attempt, and leave the retry to that client.
//
// Either way a request is validated first, and a read that is not stale passes a
// barrier before it reads the node's own copy.
//
// # Budgets
//
// Scans, backups and watches take their slots by themselves, and every read waits its turn
// before it builds a reply. Only a front knows how large its messages are, so it reports them
// with [Caller.HoldRequest] and [Caller.HoldReply]. It sends a scan or a watch through a
// [Stream], where a slow reader keeps its position and may lose its page. Closing a caller
// gives back all that it holds. A protocol whose replies must be whole has its callers wait for
// room instead (patience.go).
package service
