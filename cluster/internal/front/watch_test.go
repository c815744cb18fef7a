package front_test

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rest"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// progressing is a node whose watches show progress twice, and are then trimmed.
type progressing struct{ backedUp }

func (*progressing) Watch(ctx context.Context, _ *messages.WatchRequest, relay model.Relay, page func(*messages.WatchPage) bool) error {
	progress := &messages.WatchPage{Changes: []*messages.Change{{Kind: messages.Change_PROGRESS}}, Next: new(messages.WatchPoint)}
	for i := 0; i < 2 && ctx.Err() == nil; i++ {
		_ = relay(model.Mark, func() error { // The test counts what arrives.
			page(progress)
			return nil
		})
	}
	return model.ErrTrimmed
}

type slowToFlush struct{ *httptest.ResponseRecorder }

func (slowToFlush) Flush() { time.Sleep(30 * time.Second) }

func TestAWatchersPauseIsNotTakenForTheSitesSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, reply := service.New(service.Config{Node: new(progressing)}), slowToFlush{httptest.NewRecorder()}
		defer served.Close()
		front.NewHandler(served, nil, rest.Router).ServeHTTP(reply, httptest.NewRequest("GET", "/v1/trees/t/watch", nil))
		if events := reply.Body.String(); strings.Count(events, "event: progress") != 2 || !strings.Contains(events, `"trimmed"`) {
			t.Errorf("the events are %q", events)
		}
	})
}
