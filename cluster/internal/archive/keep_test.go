package archive

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heliograph-kv/heliograph/messages"
)

// quietSite has no entry to send, and a clock that a test sets.
type quietSite struct {
	ahead time.Duration
	asked *messages.BackupRequest
}

func (s *quietSite) fetch(_ context.Context, w io.Writer, request *messages.BackupRequest) error {
	s.asked = request
	_, err := protodelim.MarshalTo(w, &messages.ArchiveHead{Site: "east", At: &messages.LogCursor{SiteId: 1}, Time: uint64(time.Now().Add(s.ahead).UnixNano())})
	return err
}

func newQuietKeeper(t *testing.T) (*keeper, *quietSite, *strings.Builder) {
	site, log := new(quietSite), new(strings.Builder)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(t, err)
	return &keeper{Config: Config{Dir: t.TempDir(), Fetch: site.fetch, Logger: slog.New(slog.NewTextHandler(log, nil))}, encoder: encoder}, site, log
}

func TestAStepOfTheSitesClockBeginsARun(t *testing.T) {
	const month = 30 * 24 * time.Hour
	k, site, log := newQuietKeeper(t)
	for _, step := range []struct {
		ahead time.Duration
		run   uint32
	}{{0, 1}, {maxClockStep / 2, 1}, {0, 1}, {month, 2}, {month, 2}, {0, 3}, {-month, 4}, {0, 5}} {
		site.ahead = step.ahead
		_, err := k.advance(t.Context())
		must(t, err)
		if k.end.Run != step.run || time.Until(k.end.moment().Add(-step.ahead)).Abs() > maxClockStep {
			t.Fatalf("with the clock %v ahead, the archive ends at %s", step.ahead, k.end.name())
		}
	}
	if n := strings.Count(log.String(), "clock has stepped"); n != 4 {
		t.Errorf("%d warnings:\n%s", n, log)
	}
}

func TestAnArchiveThatStoresNothingIsNoBackup(t *testing.T) {
	k, site, _ := newQuietKeeper(t)
	k.restorable, k.stored, k.told = true, true, map[string]string{}
	must(t, os.Remove(k.Dir))
	ctx, stop := context.WithCancel(t.Context())
	var claims []bool
	k.Fetch = func(ctx context.Context, w io.Writer, request *messages.BackupRequest) error {
		if claims = append(claims, request.Restorable); len(claims) == 2 {
			stop()
		}
		return site.fetch(ctx, w, request)
	}
	if err := k.run(ctx); err == nil || !claims[0] || claims[1] {
		t.Errorf("got %v, after the claims %v", err, claims)
	}
}
