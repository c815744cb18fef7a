// Package sim runs whole sites on simulated time, under faults that one seed
// decides, and checks the promises at every step. It is only for tests.
//
//	go test ./cluster/internal/sim                           # the first few hundred seeds
//	go test ./cluster/internal/sim -timeout 0 -seeds 20000   # more, on all cores
//	go test ./cluster/internal/sim -seed 17 -trace           # one, with every message
//	go test ./cluster/internal/sim -v -timeout 0 -planted    # the planted bugs
//
// The lifecycle and the machines are the product's own: election, role, links,
// shippers, receivers, log writer and applier. So is the state, on Pebble in memory.
// This package stands in for what is around them: the actors' shell, the directory
// and the log's files, the network, gossip, clocks, clients and operators.
//
// One loop takes events in order of time, and all chance comes from one
// generator. Pebble has goroutines, but nothing that they decide can be seen: the
// loop waits for each call, and the seed, not Pebble, says what a crash keeps.
// Nothing here may range over a map where the order could matter.
package sim
