package gossip

// advertisement is a memberlist.Delegate that gives a node's client address as its
// metadata, and takes no other part in gossip.
type advertisement string

func (a advertisement) NodeMeta(int) []byte { return []byte(a) }

func (advertisement) NotifyMsg([]byte)                {}
func (advertisement) GetBroadcasts(int, int) [][]byte { return nil }
func (advertisement) LocalState(bool) []byte          { return nil }
func (advertisement) MergeRemoteState([]byte, bool)   {}
