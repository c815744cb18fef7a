package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type statusCommand struct {
	JSON bool        `help:"Print the status as GET /v1/status does."`
	Wait []kv.Health `enum:"protected,degraded,exposed,single,unavailable" placeholder:"HEALTH" help:"First wait until the health is this, or any of a list: ${enum}."`
	Site connection  `embed:""`
}

func (c *statusCommand) Run(ctx context.Context) error {
	if len(c.Wait) > 0 {
		return c.await(ctx)
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		return c.print(status)
	})
}

func (c *statusCommand) await(ctx context.Context) error {
	ctx, cancel := c.Site.step(ctx, longWait)
	defer cancel()
	client, err := c.Site.dial(ctx, longWait)
	if err != nil {
		return err
	}
	defer client.Close()
	meter := newProgress()
	defer meter.clear()

	var latest kv.Status
	for ctx.Err() == nil {
		status, err := client.Status(ctx)
		switch {
		case err == nil && slices.Contains(c.Wait, status.Health):
			meter.clear()
			return c.print(status)
		case err == nil:
			latest = status
			meter.show("the site is %s", status.Health)
		case ctx.Err() == nil || latest.Health == "":
			return err
		}
		if errors.Is(sleep(ctx, 50*time.Millisecond), context.Canceled) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("gave up waiting for %s after %s: the site was last seen %s", c.Wait, cmp.Or(c.Site.Timeout, longWait), describeHealth(latest))
}

func (c *statusCommand) print(status kv.Status) error {
	if c.JSON {
		return printJSON(status)
	}
	fmt.Printf("Site:     %s, as %s sees it\n", printable(cmp.Or(status.Site, "none yet")), printable(status.Name))
	fmt.Printf("Health:   %s\n", describeHealth(status))
	if status.Advice != "" {
		fmt.Printf("To do:    %s\n", printable(status.Advice))
	}
	fmt.Printf("Primary:  %s, in term %d\n", printable(cmp.Or(status.Primary, "none")), status.Term)
	if status.Level != 0 {
		fmt.Printf("Level:    %d\n", status.Level)
	}
	if disk := status.Disk; disk.FreeBytes != 0 {
		fmt.Printf("Disk:     %s live, %s reclaimable, %s pinned, %s free\n",
			humanize.IBytes(disk.LiveBytes), humanize.IBytes(disk.ReclaimableBytes), humanize.IBytes(disk.PinnedBytes), humanize.IBytes(disk.FreeBytes))
	}
	if status.LastBackup != nil {
		fmt.Printf("Backup:   %s\n", describeTime(*status.LastBackup))
	}
	if check := status.Check; check != nil {
		var copies []string
		for _, one := range check.Copies {
			copies = append(copies, fmt.Sprint(printable(one.Name), " ", one.State))
		}
		fmt.Printf("Check:    %s: %s\n", describeTime(check.Began), strings.Join(copies, ", "))
	}
	for _, site := range status.LinkedSites {
		fmt.Printf("Link:     %s\n", describeLinkedSite(site))
	}
	if status.Drained {
		fmt.Println(`Drained:  writes are refused until "heliograph undrain"`)
	}
	for _, warning := range status.Warnings {
		fmt.Printf("Warning:  %s\n", printable(warning))
	}
	fmt.Println()
	return errors.Join(printMembers(status.Members), printWorstLinks(status))
}

func describeHealth(status kv.Status) string {
	if status.Reason == "" {
		return string(status.Health)
	}
	return fmt.Sprintf("%s: %s", status.Health, printable(status.Reason))
}

func printJSON[T kv.Status | []kv.Member | []kv.TreeInfo | kv.Revisions | linkListing](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printMembers(members []kv.Member) error {
	table := newTable("NAME", "ROLE", "STATE", "LAG", "ALERT", "PEER ADDRESS", "ID", "VERSION", "MAX LEVEL")
	for _, m := range members {
		table.row(m.Name, string(m.Role), describeState(m), describeLag(m.LagWrites, m.LagMillis), string(m.Alert), m.Address, m.ID, m.Version, unlessZero(m.MaxLevel))
	}
	return table.Flush()
}

func unlessZero(n uint32) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

func describeState(m kv.Member) string {
	switch {
	case m.Silence == kv.SilenceDead:
		return fmt.Sprintf("%s (dead)", m.State)
	case m.Silence == kv.SilenceCutOff:
		return fmt.Sprintf("%s (cut off)", m.State)
	case m.Seeding != nil:
		return fmt.Sprintf("%s (seeding: %d%%, %s)", m.State, m.Seeding.Percent, humanize.IBytes(m.Seeding.SentBytes))
	}
	return string(m.State)
}

func describeLag(writes, millis *uint64) string {
	var known []string
	if writes != nil {
		known = append(known, count(*writes, "write"))
	}
	if millis != nil {
		known = append(known, fmt.Sprintf("%d ms", *millis))
	}
	return strings.Join(known, ", ")
}
