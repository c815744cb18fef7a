// Package engine gives a node's actors their disk and network. It is not for import.
//
// Package actors decides which life a node leads next, and assembles its machines.
// An [Engine] does the I/O around that: the directory, the log and the state, the
// peer port, gossip, snapshots, the pipes of links, backups and checks of its copy.
package engine
