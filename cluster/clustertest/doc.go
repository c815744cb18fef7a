// Package clustertest runs Heliograph inside a test, so that code which uses it
// can be tried against a failover or a partition.
//
//	site := clustertest.NewSite(t)
//	users := site.Client().Tree("users")
//	site.Primary().Kill()
//	_, err := users.Put(ctx, "ada", []byte("hello")) // goes to the new primary
//
// The nodes are the real ones, with short timings and small caches. Only their
// disks and their network are in memory, so no port is opened and no file is
// made. All of it stops when the test ends, and a test that failed is shown each
// node's status and the end of the log.
//
// [NewNode], [NewSite] and [NewLinkedSites] start nodes. [Node.Embedded] and
// [Site.Client] give the two kinds of handle that a program can have.
// [Node.Kill], [Node.CutOff] and [Site.CutFrom] make trouble, and [Node.Restart]
// and [Site.Heal] end it.
//
// Nothing here returns an error. What cannot be done, or has not happened after
// 30 seconds, fails the test with Fatalf, so whatever starts or waits belongs on
// the test's own goroutine. [Run] stands in for the test in an Example or a main
// function.
package clustertest
