// Package watch serves watches from a node's own feed. It is not for import.
//
// A watcher reads the feed from disk at its own pace, so the applier never waits
// for one and nothing queues for one. When it reaches the end it parks. One
// dispatcher for each watched tree then reads on for all that are parked, and
// wakes only those whose prefix a record has, so idle watchers share one read.
//
// A history tree has a journal in place of a feed, and is watched in the same way (history.go).
package watch
