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

// WithHolder returns the value of a lock that is held by a lease.
func WithHolder(token []byte, holder string) []byte { return append(token, " "+holder...) }

// leasedLock is how such a value begins: a session's name and a random text, which make the token.
var leasedLock = regexp.MustCompile(`^[A-Z2-7]{39} `)

// HolderOf returns the name in a lock's value, if that is what the value is.
func HolderOf(value []byte) (holder []byte, isLock bool) {
	_, holder, _ = bytes.Cut(value, []byte(" "))
	return holder, len(holder) <= MaxHolderBytes && leasedLock.Match(value)
}
