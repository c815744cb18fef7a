package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// verifyWait is enough for a slow disk that is full.
const verifyWait = 24 * time.Hour

type verifyCommand struct {
	Site connection `embed:""`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	client, err := c.Site.dial(ctx, briefWait)
	if err != nil {
		return err
	}
	defer client.Close()
	// With so long a deadline, a site that has no primary would be waited for in silence.
	waiting, cancel := c.Site.step(ctx, briefWait)
	defer cancel()
	if _, err := client.Links(waiting); errors.Is(err, kv.ErrUnavailable) {
		return err
	}
	ctx, cancel = c.Site.step(ctx, verifyWait)
	defer cancel()
	check, err := client.Verify(ctx)
	if err != nil {
		return err
	}
	for _, one := range check.Copies {
		fmt.Printf("%s: %s\n", one.Name, describeCopy(one))
	}
	switch {
	case check.Differ:
		return fmt.Errorf("THE COPIES DIFFER in %s; nothing is replaced, and \"heliograph status\" says what to do", describeDifference(check))
	case !check.Passed():
		return errors.New(`not every copy was found sound and compared; "heliograph status" says what to do`)
	case len(check.Copies) == 1:
		fmt.Println("the only copy is sound")
	default:
		fmt.Printf("all %d copies are sound, and hold the same\n", len(check.Copies))
	}
	return nil
}

func describeCopy(one kv.Copy) string {
	switch {
	case one.State == kv.CopyDamaged:
		return "DAMAGED: " + one.Damage
	case one.State == kv.CopyAbsent:
		return "absent; it is checked when it returns"
	case one.Digest == "":
		return "no damage found, but not compared: it was restarted, seeded or short of space meanwhile, so verify again"
	}
	return "sound, with digest " + one.Digest
}

func describeDifference(check kv.Check) string {
	return cmp.Or(strings.Join(check.Trees, ", "), "leases, links or other records of the site's own")
}
