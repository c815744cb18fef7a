package codec

import (
	"cmp"

	"github.com/heliograph-kv/heliograph/messages"
)

// VersionPolicy is one end's settings for the wire version. The zero value speaks
// the newest, and negotiates.
type VersionPolicy struct {
	// Current is the newest version to send, accept and advertise: 4 or 5.
	// Default [WireVersion].
	Current uint32
	// Floor is the target for a peer that names no version. Default Current.
	Floor uint32
	// Minimum is the oldest peer that is not a fault to report. Default 1.
	Minimum uint32
	// DisableNegotiation makes the target Current, whatever the peer says.
	DisableNegotiation bool
}

func (p VersionPolicy) withDefaults() VersionPolicy {
	p.Current = cmp.Or(p.Current, WireVersion)
	p.Floor = cmp.Or(p.Floor, p.Current)
	p.Minimum = cmp.Or(p.Minimum, 1)
	return p
}

// Validate checks that Current is spoken, and that Minimum ≤ Floor ≤ Current.
func (p VersionPolicy) Validate() error {
	p = p.withDefaults()
	if err := checkVersion(p.Current, WireVersion); err != nil {
		return err
	}
	switch {
	case p.Floor > p.Current:
		return refuse(ErrMalformed, "the floor, wire version %d, is above the current version, %d", p.Floor, p.Current)
	case p.Minimum > p.Floor:
		return refuse(ErrMalformed, "the minimum, wire version %d, is above the floor, %d", p.Minimum, p.Floor)
	}
	return nil
}

// DownStampReason is what an older peer costs a tree. Its text is a metric's label.
type DownStampReason string

const (
	// BlockedUnsupportedVersion is a target below 4. Count it at each attempt to ship.
	BlockedUnsupportedVersion DownStampReason = "blocked_unsupported_version"
	// BlockedCRDTMode is a CRDT tree with a target of 4. Count it at each attempt.
	BlockedCRDTMode DownStampReason = "blocked_crdt_mode"
	// CompressionDropped is a tree that ships uncompressed to a target of 4. Count
	// it once for each negotiation.
	CompressionDropped DownStampReason = "compression_dropped"
)

// VersionDecision is how to ship one tree to one peer. It is comparable, so a
// shipper can tell when an acknowledgement has changed it.
type VersionDecision struct {
	// Version is the target. It and Compression go in each [Frame].
	Version     uint32
	Compression Compression
	// Downgraded says that the target is below this end's current version.
	Downgraded bool
	// Paused says to send only hellos, until one is answered otherwise.
	Paused bool
	// BelowMinimum says that the pause is a fault: log an error, and back off.
	BelowMinimum bool
	// Reason is what to count, or empty for nothing.
	Reason DownStampReason
}

// NegotiateVersion decides how to ship a tree of the given mode, which should have
// the given compression, to the peer whose latest acknowledgement is ack. A nil
// ack names no version.
func NegotiateVersion(policy VersionPolicy, ack *messages.Ack, mode messages.Mode, compression Compression) VersionDecision {
	policy = policy.withDefaults()
	peer := policy.Floor
	switch {
	case policy.DisableNegotiation:
		peer = policy.Current
	case ack != nil && ack.WireVersion != nil:
		peer = *ack.WireVersion
	}
	d := VersionDecision{Version: min(policy.Current, peer), Compression: compression, Downgraded: peer < policy.Current}
	switch {
	case peer < policy.Minimum:
		d.Paused, d.BelowMinimum = true, true
	case d.Version < OldestWireVersion:
		d.Paused, d.Reason = true, BlockedUnsupportedVersion
	case d.Version > OldestWireVersion:
	case mode != messages.Mode_MODE_LWW:
		d.Paused, d.Reason = true, BlockedCRDTMode
	case compression != CompressionNone:
		d.Compression, d.Reason = CompressionNone, CompressionDropped
	}
	return d
}
