//go:build race

package clustertest

// slowdown stretches the nodes' timings. The race detector makes their work many
// times slower, and they would otherwise take that for a stall.
const slowdown = 4
