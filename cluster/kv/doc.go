// Package kv is what a program holds to use Heliograph: trees, entries, options
// and errors. A [Tree] comes from a node embedded with package cluster, or from
// a [Client] that [Dial] connects to a running site, and acts the same in both.
// This package imports no storage engine.
//
//	client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: addresses})
//	if err != nil {
//		return err
//	}
//	defer client.Close()
//	_, err = client.Tree("logins").Put(ctx, token, []byte("ada"), kv.TTL(time.Hour))
//
// A Tree holds plain values, which may expire, be watched, or be a [Lock].
// [Counters], [Sets] and [Registers] are trees that keep the concurrent writes of
// linked sites, where a Tree keeps the later.
//
// Everything but a batch is safe for concurrent use, and concurrency is the
// way to throughput: calls that overlap share a request and a sync. The caller
// owns every slice that it passes or receives.
//
// # Consistency
//
// Reads and writes are linearizable on any data node of a site, unless a read
// asks to be [Stale]. A write is retried through a failover, and takes effect at
// most once. Conditions and locks hold within a site; between sites, a tree's
// [Mode] decides.
//
// # Watches
//
// To keep a copy of a tree in memory, range over [Tree.Watch] with [WithInitial]
// and apply each [Change]. Failovers need no code. Only after [ErrTrimmed] must
// the copy be emptied and the watch begun again.
//
// # Waiting
//
// A call waits for a primary until its context ends, or for 5 seconds if that
// has no deadline. The error then wraps the context's.
//
// # Errors
//
// Match errors with [errors.Is]. A write that returns [ErrUnknownOutcome] may
// have taken effect, or may yet; after any other error it has not, and never will.
package kv
