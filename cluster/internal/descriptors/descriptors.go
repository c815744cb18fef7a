// Package descriptors shares out the files that a process may have open, so that clients
// cannot take those that the disk needs. It is not for import.
package descriptors

const (
	maxConnections, maxEtcdConnections, maxWatches, maxTables = 8192, 2048, 4096, 1000
	// maxKept are enough for the tables, the log and the peers.
	maxKept = 2048
)

// Connections is how many the API may have open.
func Connections() int { return min(maxConnections, limit()-min(limit()/2, maxKept)) }

// EtcdConnections is how many the port for etcd's protocol may have open besides.
func EtcdConnections() int { return min(maxEtcdConnections, (limit()-Connections()-Tables())/2) }

// Watches is how many of the connections may be watches, which never fall idle.
func Watches() int { return min(maxWatches, Connections()*3/4) }

// Tables is how many files of the state may be kept open.
func Tables() int { return min(maxTables, limit()/4) }
