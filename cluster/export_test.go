package cluster

// Abort stops a node with no handover.
func (n *Node) Abort() { n.stop() }
