// Package localsite runs a site as real "heliograph serve" processes on
// loopback, for the local and drill commands and for tests.
//
// Each child's standard input is a pipe from this process, and the child shuts
// down when that pipe closes. So no child outlives its parent, however the
// parent ends.
package localsite
