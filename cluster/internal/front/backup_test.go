package front_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// backedUp is a node whose backup names the newest format that it was allowed.
type backedUp struct {
	service.Node
	// oldestFormat is the oldest that its data fits.
	oldestFormat uint32
	attempts     atomic.Int64
}

func (*backedUp) Route() model.Route { return model.Route{NodeID: 1, SiteID: 1, Primary: true} }

func (*backedUp) Call(context.Context, *messages.Call) *messages.Reply { return new(messages.Reply) }

func (n *backedUp) Backup(w io.Writer, request *messages.BackupRequest, _ time.Time, relay model.Relay) error {
	newestFormat := min(messages.Level(request.NewestFormat), messages.MaxLevel)
	n.attempts.Add(1)
	if newestFormat < n.oldestFormat {
		return fmt.Errorf("%w: the data needs a newer format", model.ErrNeedsUpgrade)
	}
	return relay(model.Mark, func() error {
		_, err := fmt.Fprintln(w, "format", newestFormat)
		return err
	})
}

// serveBackups returns the HTTP API of n, and its embedded and dialled clients.
func serveBackups(t *testing.T, n *backedUp) (fronttest.API, []*kv.Client) {
	served := service.New(service.Config{Node: n})
	t.Cleanup(served.Close)
	server := httptest.NewServer(front.NewHandler(served, nil, rpc.Router, rest.Router))
	t.Cleanup(server.Close)
	dialled, err := kv.Dial(t.Context(), kv.ClientConfig{Endpoints: []string{server.Listener.Addr().String()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close() })
	return fronttest.API{T: t, Base: server.URL}, []*kv.Client{served.Host().Client(), dialled}
}

func TestABackupIsInAFormatThatItsCallerReads(t *testing.T) {
	a, clients := serveBackups(t, new(backedUp))
	newest := fmt.Sprint("format ", messages.MaxLevel)
	for body, want := range map[string]string{
		"": "format 1", "{}": "format 1", `{"format":1}`: "format 1", `{"format":2}`: "format 2",
		`{"format":99}`: newest, `{"format":4294967296}`: newest,
	} {
		a.Do("POST /v1/backup", body).Equals(want)
	}
	for _, format := range []string{"0", "-1", "1.5", `"2"`, "true"} {
		a.Do("POST /v1/backup", `{"format":`+format+`}`).Problem(400, "invalid").Has("format")
	}
	// Release 1's client sends no body.
	a.Do("POST /v1/rpc/backup", "").OK().Has("format 1")
	for _, client := range clients {
		var backup strings.Builder
		if err := client.Backup(t.Context(), &backup); err != nil || backup.String() != newest+"\n" {
			t.Errorf("got %q, %v", &backup, err)
		}
	}
}

func TestABackupThatNeedsAnUpgradeIsNotTriedAgain(t *testing.T) {
	n := &backedUp{oldestFormat: messages.MaxLevel + 1}
	a, clients := serveBackups(t, n)
	const want = "back up: needs an upgrade: the data needs a newer format"
	a.Do("POST /v1/backup", "").Problem(409, "needs_upgrade").Has(want)
	for _, client := range clients {
		if err := client.Backup(t.Context(), io.Discard); !errors.Is(err, kv.ErrNeedsUpgrade) || err.Error() != want {
			t.Errorf("got %v", err)
		}
	}
	if attempts := n.attempts.Load(); attempts != 3 {
		t.Errorf("three backups made %d attempts", attempts)
	}
}
