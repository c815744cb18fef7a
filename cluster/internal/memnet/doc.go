// Package memnet is the network of package clustertest. It is not for import.
//
// A [Network] has hosts, each in a zone, and a [Host] runs processes, which listen
// and dial. Connections act as TCP's do: they are buffered, have deadlines, and
// are reset when a [Process] is killed.
//
// A cut, around a host or between two zones, loses nothing and tells nobody.
// Dials hang, and bytes, closes and resets wait until it heals.
//
// The package starts no goroutine, and one lock guards a whole network.
package memnet
