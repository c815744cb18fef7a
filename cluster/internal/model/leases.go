package model

import (
	"bytes"
	"regexp"
)

// A listing has so many leases at most, and so many of the keys of each.
const (
	MaxListedLeases = 100
	MaxListedHolds  = 5
)

// leasedLock is how the value of a lock that is held by a lease begins: a session's name, and a token.
var leasedLock = regexp.MustCompile(`^[A-Z2-7]{39} `)

// HolderOf returns the name in a lock's value, if that is what the value is.
func HolderOf(value []byte) (holder []byte, isLock bool) {
	_, holder, _ = bytes.Cut(value, []byte(" "))
	return holder, len(holder) <= MaxHolderBytes && leasedLock.Match(value)
}
