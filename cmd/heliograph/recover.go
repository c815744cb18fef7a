package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster"
)

type recoverCommand struct {
	Dir   string `required:"" help:"The data directory of a stopped data node: the one with the latest writes."`
	Force bool   `help:"Go on to recover. Without this, only say what would happen."`
	consent
}

func (c *recoverCommand) Run(ctx context.Context) error {
	var name string
	err := cluster.Recover(c.Dir, func(plan cluster.Recovery) error {
		name = plan.Name
		warnOfRecovery(plan)
		if !c.Force {
			return errors.New("nothing was changed; to recover, add --force")
		}
		return c.ask(ctx, "Recover?")
	})
	if err != nil {
		return err
	}
	fmt.Printf("recovered: %s is now a site of one\nStart it with its usual command line, and then the others with theirs, on empty directories.\n", name)
	return nil
}

func warnOfRecovery(plan cluster.Recovery) {
	fmt.Fprintf(os.Stderr, `This makes %[1]s the only member of site %[2]q.
  Its copy:     %[3]s; last write: %[4]s
  Shut out:     %[5]s
  May be lost:  every write that %[1]s does not hold, even if it was acknowledged.
A write that it holds but that was never acknowledged may take effect.
If a majority of the voters can come back, start them instead: that loses nothing.
`, plan.Name, plan.Site, count(plan.Writes, "write"), describeTime(plan.LastWrite), cmp.Or(strings.Join(plan.Former, ", "), "nobody"))
}
