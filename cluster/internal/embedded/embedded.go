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
