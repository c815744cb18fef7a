package kv

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// Check is each data node's reading of its own copy, and their comparing of what they read.
type Check struct {
	// Number counts the site's checks.
	Number uint64    `json:"number"`
	Began  time.Time `json:"began"`
	// Copies has a row for each data node, by name.
	Copies []Copy `json:"copies"`
	// Differ is set if sound copies did not hold the same, until those have been found alike or have left.
	Differ bool `json:"differ"`
	// Trees names up to eight in which they did not. It is empty if only leases, links or the like differed.
	Trees []string `json:"trees"`
}

// Copy is one data node's part in a [Check].
type Copy struct {
	Name  string    `json:"name"`
	State CopyState `json:"state"`
	// Damage is what the node last found wrong, in this check or an earlier one.
	Damage string `json:"damage"`
	// Digest is the same for copies that hold the same. It is empty for one that could not be
	// compared, as when its node was restarted, seeded or short of space during the check.
	Digest string `json:"digest"`
}

// CopyState is how a [Copy] stands in a check.
type CopyState string

const (
	// CopyChecking is still being read.
	CopyChecking CopyState = "checking"
	// CopySound could all be read.
	CopySound CopyState = "sound"
	// CopyDamaged could not.
	CopyDamaged CopyState = "damaged"
	// CopyAbsent is on a node that has failed. It is read when that returns.
	CopyAbsent CopyState = "absent"
)

// Passed reports whether every copy is sound, and all were compared and found the same.
func (c Check) Passed() bool {
	return !c.Differ && !slices.ContainsFunc(c.Copies, func(one Copy) bool { return one.State != CopySound || one.Digest == "" })
}

// Verify has every data node read through its copy now, and waits until those that are live have.
// That takes about as long as a backup. What they find is no error: see [Check.Passed]. It needs level 2.
func (c *Client) Verify(ctx context.Context) (Check, error) {
	number, err := c.site().BeginCheck(ctx)
	for pause := 10 * time.Millisecond; err == nil; pause = min(2*pause, 200*time.Millisecond) {
		var status Status
		if status, err = c.site().Status(ctx); err != nil {
			break
		}
		check := status.Check
		if check != nil && check.Number >= number && !slices.ContainsFunc(check.Copies, func(one Copy) bool { return one.State == CopyChecking }) {
			return *check, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			err = fmt.Errorf("%w: the check goes on, and the status will show its outcome: %w", model.ErrUnavailable, context.Cause(ctx))
		}
	}
	return Check{}, fmt.Errorf("verify the copies: %w", err)
}
