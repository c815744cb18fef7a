package kv

import "time"

// Status is one node's view of its site. Its JSON form is the body of
// GET /v1/status.
type Status struct {
	// Name is the node that answered.
	Name string `json:"name"`
	Site string `json:"site"`
	Role Role   `json:"role"`
	// Term rises with each election.
	Term uint64 `json:"term"`
	// Primary is empty while the node is in touch with none.
	Primary string `json:"primary"`
	Health  Health `json:"health"`
	// Reason says why Health is not HealthProtected or HealthSingle.
	Reason string `json:"reason"`
	// Advice says what to do about the Reason.
	Advice string `json:"advice"`
	// Ready is true when the node is caught up and in touch with a primary, so
	// that a rolling restart may go on to the next node.
	Ready bool `json:"ready"`
	// Level is the set of rules that the site runs by: 1 for release 1's, and 2 once
	// every member supports this release's. It is 0 while the node is joining.
	Level uint32 `json:"level"`
	// Warnings name what an operator should mend, though it harms no write yet.
	Warnings []string `json:"warnings"`
	// Members lists every member, the answering node included, by name.
	Members []Member `json:"members"`
	// Links has a row for each tree that is shipped to each site, by site and tree.
	Links []LinkStatus `json:"links"`
	// LinkedSites sums those rows up by site. It is empty if the node that answered runs release 1.
	LinkedSites []LinkedSite `json:"linked_sites"`
	// Drained is true while the site refuses its clients' writes.
	Drained bool `json:"drained"`
	// Writes counts all that the primary has applied; 0 while there is none.
	Writes uint64 `json:"writes"`
	// Elections are the latest that the node has seen since it started, newest first.
	Elections []Election `json:"elections"`
	// Disk is the answering node's own. It is zero if that runs release 1.
	Disk Disk `json:"disk"`
	// LastBackup is the moment of the latest backup, or one of the last minute's while an archive
	// keeps up. It is nil if there is none. A witness knows of none, nor of any Check.
	LastBackup *time.Time `json:"last_backup"`
	// Check is the latest check of the copies; nil if there has been none.
	Check *Check `json:"check"`
}

// Disk is what a node's state takes on its disk, in three parts, and what is left there.
type Disk struct {
	// LiveBytes is the keys, the feed, and all else that must be kept.
	LiveBytes uint64 `json:"live_bytes"`
	// ReclaimableBytes is what has been deleted or overwritten, as of the last quiet moment.
	ReclaimableBytes uint64 `json:"reclaimable_bytes"`
	// PinnedBytes is what only open scans and backups still need.
	PinnedBytes uint64 `json:"pinned_bytes"`
	FreeBytes   uint64 `json:"free_bytes"`
}

// Election is a primary's taking office.
type Election struct {
	Term    uint64    `json:"term"`
	Primary string    `json:"primary"`
	At      time.Time `json:"at"`
	// GapMillis runs from the node's last hearing from the primary before. It is
	// nil for the first election that the node saw.
	GapMillis *uint64 `json:"gap_ms"`
}

// Member is one node of a site.
type Member struct {
	Name string `json:"name"`
	// ID names the member's data directory. It tells two members apart while
	// one replaces the other under the same name.
	ID string `json:"id"`
	// Address is the member's peer address.
	Address string `json:"address"`
	// API is the URL of the member's API and dashboard; empty if it has none, or
	// has not been heard from.
	API string `json:"api"`
	// Etcd is the URL at which the member speaks etcd's protocol, if it is known to.
	Etcd  string      `json:"etcd,omitempty"`
	Role  Role        `json:"role"`
	State MemberState `json:"state"`
	// Silence says why the member is not heard from, once gossip can tell.
	Silence Silence `json:"silence"`
	// Version is the release of Heliograph that the member runs.
	Version string `json:"version"`
	// MaxLevel is the highest level that the member supports. It is 0 if the member has
	// not been heard from, or if the node that answered runs release 1.
	MaxLevel uint32 `json:"max_level"`
	// LagWrites counts the writes that the member lacks. It is nil if unknown, and in place
	// of 0 for a member that is not heard from.
	LagWrites *uint64 `json:"lag_writes"`
	// LagMillis is the age of the oldest write that the member lacks, or else
	// how long its last one took to reach it. It is nil if unknown.
	LagMillis *uint64 `json:"lag_ms"`
	// LastUpdate is when the answering node last heard from the member; nil if never.
	LastUpdate *time.Time `json:"last_update"`
	Alert      Alert      `json:"alert"`
	// Seeding is set while a snapshot travels to the member.
	Seeding *Seeding `json:"seeding,omitempty"`
}

// Seeding is the progress of a snapshot.
type Seeding struct {
	SentBytes uint64 `json:"sent_bytes"`
	// Percent is an estimate.
	Percent int `json:"percent"`
}

// LinkedSite is how the shipping of all trees to one site stands.
type LinkedSite struct {
	Site string `json:"site"`
	// State and Reason are those of the tree that stands worst.
	State  LinkState `json:"state"`
	Reason string    `json:"reason"`
	// Trees counts those that the link covers, by their state.
	Trees map[LinkState]int `json:"trees"`
	// LagWrites counts the records that the site has not confirmed, and LagMillis is the age of the
	// oldest. They are known while the link is down too, and are nil only if the primary gave no report.
	LagWrites *uint64 `json:"lag_writes"`
	LagMillis *uint64 `json:"lag_ms"`
	// These two are the sums of a [LinkStatus]'s.
	WaitingTombstones uint64 `json:"waiting_tombstones"`
	Conflicts         uint64 `json:"conflicts"`
	// Worst has the rows of up to 20 trees, worst first: by their state, and then their lag.
	Worst []LinkStatus `json:"worst"`
}

// LinkStatus is how the shipping of one tree to one site stands.
type LinkStatus struct {
	Site string `json:"site"`
	// Tree is empty in the one row of a link that covers no tree yet.
	Tree  string    `json:"tree"`
	State LinkState `json:"state"`
	// Writer is the one of the two sites that writes a one-way tree; empty if both do.
	Writer string `json:"writer"`
	// Reason says why State is not LinkStreaming.
	Reason string `json:"reason"`
	// LagWrites counts the records that the other site has not confirmed. Only a tree that is
	// streaming is known to be up to date, so for any other it is nil in place of 0.
	LagWrites *uint64 `json:"lag_writes"`
	// LagMillis is the age of the oldest of them. It is nil if unknown.
	LagMillis *uint64 `json:"lag_ms"`
	// WireVersion is the version of the frames that the two sites agreed on.
	WireVersion uint32 `json:"wire_version"`
	// Dictionary is the id of the compression dictionary in use; 0 for none.
	Dictionary uint32 `json:"dictionary"`
	// WaitingTombstones are kept until the other site has seen them.
	WaitingTombstones uint64 `json:"waiting_tombstones"`
	// Conflicts counts those that the other site's records have ever shown. See [Client.Conflicts].
	Conflicts uint64 `json:"conflicts"`
	// RawBytes is the size of the records that this primary has shipped, and
	// WireBytes what they took once framed and compressed.
	RawBytes  uint64 `json:"raw_bytes"`
	WireBytes uint64 `json:"wire_bytes"`
}

// LinkState is what a link is doing for one tree.
type LinkState string

const (
	// LinkConnecting is a link that has not reached the other site.
	LinkConnecting LinkState = "connecting"
	// LinkSeeding is a link that is sending the whole tree.
	LinkSeeding LinkState = "seeding"
	// LinkStreaming is a link that sends writes as they are made.
	LinkStreaming LinkState = "streaming"
	// LinkBlocked is a link that cannot ship the tree, for the reason given.
	LinkBlocked LinkState = "blocked"
	// LinkLocal is a history tree, which stays in its site although the link's globs cover it.
	LinkLocal LinkState = "local"
)

// Role is what a node does in its site.
type Role string

const (
	// RolePrimary orders the site's writes.
	RolePrimary Role = "primary"
	// RoleMirror syncs each write before it is acknowledged, and can be elected.
	RoleMirror Role = "mirror"
	// RoleWitness votes, and holds no data.
	RoleWitness Role = "witness"
	// RoleReplica holds a copy and serves reads, but has no vote.
	RoleReplica Role = "replica"
	// RoleStandby is a witness with no vote.
	RoleStandby Role = "standby"
	// RoleJoining is a node that is not yet a member of a site.
	RoleJoining Role = "joining"
)

// Health says how safe a site's writes are.
type Health string

const (
	// HealthUnavailable means that no write can be acknowledged.
	HealthUnavailable Health = "unavailable"
	// HealthSingle is a site with one voter.
	HealthSingle Health = "single"
	// HealthExposed means that some acknowledged writes have, or would have,
	// fewer copies than promised.
	HealthExposed Health = "exposed"
	// HealthDegraded means that writes get all their copies, but a voter is
	// missing or behind, or there are only two.
	HealthDegraded Health = "degraded"
	// HealthProtected means that any minority of the voters may fail now.
	HealthProtected Health = "protected"
)

// MemberState is one node's opinion of another.
type MemberState string

const (
	// StateActive is a member whose heartbeats arrive.
	StateActive MemberState = "active"
	// StateSuspected is a member that has been silent for the heartbeat
	// timeout, or that refuses connections.
	StateSuspected MemberState = "suspected"
	// StateFailed is a member that gossip has declared dead, or that has been
	// silent for three timeouts.
	StateFailed MemberState = "failed"
	// StateRecovering is a member that is new, back or far behind, and not yet in sync.
	StateRecovering MemberState = "recovering"
)

// Silence tells a member that is down from one that only the answering node cannot reach.
type Silence string

const (
	// SilenceNone is a member that is heard from, or of which gossip has no verdict yet.
	SilenceNone Silence = "none"
	// SilenceDead is a member that no other member can reach.
	SilenceDead Silence = "dead"
	// SilenceCutOff is a member that others still reach, though the answering node does not.
	SilenceCutOff Silence = "cut_off"
)

// Alert grades a member's lag. Writes younger than the heartbeat timeout raise none.
type Alert string

const (
	// AlertNone is a member that keeps up.
	AlertNone Alert = "none"
	// AlertWarning is a member that lacks more than 100 writes.
	AlertWarning Alert = "warning"
	// AlertCritical is a member that lacks more than 1,000 writes.
	AlertCritical Alert = "critical"
	// AlertSlow is a member that has been over a second behind for five seconds.
	AlertSlow Alert = "slow"
)
