// Package workload loads a store and measures what it sees. It knows a store
// only as a Client, so every store gets the same work.
//
// Callers are a closed loop: each sends its next call when its last is
// answered. Every write has a key of its own, scattered over the key space,
// so a lost write is never hidden by a later one. Its key and value follow from
// its number, so they can be checked afterwards without being kept.
package workload
