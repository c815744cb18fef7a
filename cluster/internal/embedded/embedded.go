// Package embedded gives a node the same [kv.Client] that [kv.Dial] gives a
// remote program, with no network in between. It is not for import.
//
// It stands apart so that package kv need export no constructor that takes
// internal types.
package embedded

import (
	"context"
	"encoding/json"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// Client returns a client of site. Its waiting writes are capped at
// pendingBytes, or at a default if that is 0. Closing it leaves the site running.
func Client(site session.Site, status func(context.Context) (kv.Status, error), pendingBytes int64) *kv.Client {
	backend := session.Local(site, func(ctx context.Context) ([]byte, error) {
		current, err := status(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(current)
	})
	return (*kv.Client)(session.New(backend, pendingBytes))
}

// LinkStatuses returns a report's rows as a status has them. It is never nil.
func LinkStatuses(report *messages.LinkReport) []kv.LinkStatus {
	rows := make([]kv.LinkStatus, len(report.GetTrees()))
	for i, row := range report.GetTrees() {
		rows[i] = kv.LinkStatus{
			Site: row.Site, Tree: row.Tree, State: kv.LinkState(messages.Word(row.State)), Reason: row.Reason,
			LagWrites: row.LagWrites, LagMillis: row.LagMs, WireVersion: row.WireVersion, Dictionary: row.Dictionary,
			WaitingTombstones: row.WaitingTombstones, RawBytes: row.Counts.GetRawBytes(), WireBytes: row.Counts.GetWireBytes(),
		}
	}
	return rows
}
