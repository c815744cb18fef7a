// Package session turns calls on a tree into attempts on a site, and the site's
// answers into results and errors. It is not for import.
//
// A [Session] runs over a [Backend], which makes single attempts: on a node in
// this process (package service), or over connections to a site (package client).
// Merging, waiting and retrying are here, so they are the same for both.
//
// # Writes
//
// Writes wait in a queue. A few lanes each take what is waiting, send it as one
// batch, and take more when that is answered. A lane has a random id and numbers
// its batches, and the site remembers each lane's latest result, so a batch may
// be sent any number of times and takes effect once.
//
// What a caller is told depends on the attempts made for its write:
//
//   - While every attempt was refused, the write is certainly not applied. It
//     goes back to the queue, and a caller that gives up takes it out.
//   - Once an attempt has gone unanswered, the batch is frozen. It is sent again
//     as it is until the site gives its result or its last caller has gone. A
//     refusal now says nothing about the earlier attempt, so the only error left
//     is [model.ErrUnknownOutcome].
//
// Writes made [model.WithFence] have queues of their own, since a fence covers a batch.
//
// # Reads
//
// A read is repeated until it succeeds or its caller gives up. Backends use a
// [Merger] to let concurrent reads share a request or a barrier.
//
// # Watches and locks
//
// Each page of a watch says where it leaves the watch, and any data node can go
// on from there. So a watch that breaks is simply begun again. A [Lock] is a key
// with a TTL that its holder renews, or with a lease. Those who wait for it join the site's
// queue for the key (lobby.go), or at level 1 watch the key and race for it (contend.go).
package session
