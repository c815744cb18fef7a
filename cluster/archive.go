package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"filippo.io/age"

	"github.com/heliograph-kv/heliograph/cluster/internal/archive"
	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// ArchiveConfig says where an archive is kept, and how.
type ArchiveConfig struct {
	// Dir is made if it is missing. It belongs to one site, and to one running archive.
	Dir string
	// Keep is how far back it can restore, at the least. The default is 7 days.
	Keep time.Duration
	// Recipients, if there are any, are the only ones who can read it.
	Recipients []age.Recipient
	// Logger is told of the spans that can be restored, and is warned of gaps and of trouble.
	Logger *slog.Logger
}

// Archive keeps a base backup of a site and every change since, about a second behind, until ctx
// ends. It then returns nil. It goes on through failovers and outages, and from where an earlier
// call stopped. [SiteConfig.RestoreFrom] and [RestoreTree] restore any moment of it.
func Archive(ctx context.Context, client *kv.Client, config ArchiveConfig) error {
	keep := cmp.Or(config.Keep, 7*24*time.Hour)
	switch {
	case config.Dir == "":
		return errors.New("archive: the directory's name is empty")
	case keep < time.Second:
		return fmt.Errorf("archive: the time to keep is %v, and must be at least 1s", keep)
	}
	err := archive.Keep(ctx, archive.Config{
		Dir: config.Dir, Keep: keep, Recipients: config.Recipients,
		Logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), Fetch: siteOf(client).Backup,
	})
	if err != nil {
		return fmt.Errorf("archive: %w", err)
	}
	return nil
}

// Archive is the function [Archive], for the node's own site.
func (n *Node) Archive(ctx context.Context, config ArchiveConfig) error {
	return Archive(ctx, n.client, config)
}

func siteOf(client *kv.Client) binding.Site[kv.Status] {
	return binding.Of[binding.Site[kv.Status]](client)
}

// ArchiveInfo describes an archive.
type ArchiveInfo struct {
	// Spans are oldest first. No moment between two of them can be restored.
	Spans []Span
	// Stranded is the time of the latest changes if they follow a gap, and so cannot be restored.
	Stranded time.Time
	// Files and Size are what it takes on disk.
	Files, Size uint64
}

// Span is a time of which an archive can restore every moment.
type Span struct{ From, Through time.Time }

// String gives both ends in RFC 3339, rounded inward to milliseconds.
func (s Span) String() string { return archive.Span(s).String() }

// InspectArchive describes an archive by its files' names. It may be running.
func InspectArchive(dir string) (ArchiveInfo, error) { return inspectArchive(dir, nil) }

// VerifyArchive also reads every file, and names the first that is cut short or altered. It needs no identity.
func VerifyArchive(ctx context.Context, dir string) (ArchiveInfo, error) {
	return inspectArchive(dir, func(_, _ int64) error { return context.Cause(ctx) })
}

func inspectArchive(dir string, verify archive.Progress) (ArchiveInfo, error) {
	contents, err := archive.Inspect(dir, verify)
	info := ArchiveInfo{Stranded: contents.Stranded, Files: uint64(contents.Files), Size: uint64(contents.Bytes)}
	for _, span := range contents.Spans {
		info.Spans = append(info.Spans, Span(span))
	}
	return info, err
}
