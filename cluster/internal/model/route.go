package model

// Route is what a caller must know of a node to decide what to send it.
type Route struct {
	NodeID  uint64
	Witness bool
	// Primary is set only once the node serves.
	Primary bool
	// KnowsPrimary is set while the node is in touch with the primary of Term.
	KnowsPrimary bool
	// Stopped is for good: callers do not wait for such a node.
	Stopped bool
	Term    uint64
	Clock   uint64
	SiteID  uint64
	// Applied is the last entry of the log that the node's copy has.
	Applied uint64
	// DiskLow is set while the node has less free space than it keeps in reserve.
	DiskLow bool
	// Level is the site's, as far as the node knows; 0 before it is a member.
	Level uint32
}
