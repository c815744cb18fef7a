//go:build !race

package clustertest

// slowdown stretches the nodes' timings.
const slowdown = 1
