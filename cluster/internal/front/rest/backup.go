package rest

import (
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/messages"
)

// plainOutlet is a [service.Outlet] for pages that go out as they are.
type plainOutlet struct{ io.Writer }

func (plainOutlet) BeginPage() {}

func (plainOutlet) EndPage() bool { return true }

func backup(w http.ResponseWriter, r *front.Request) error {
	// A caller that names no format may be of release 1, which reads only the first.
	body := struct {
		Format int64 `json:"format"`
	}{int64(messages.FirstLevel)}
	if err := readJSON(w, r, maxAdminBodyBytes, &body); err != nil {
		return err
	}
	if body.Format < 1 {
		return front.Invalid(`"format" is the newest format of backups that the caller reads, from 1 up, not %d`, body.Format)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	stream := r.Caller.StreamTo(plainOutlet{front.Paced(w)})
	err := r.Caller.Backup(r.Context(), stream, uint32(min(body.Format, math.MaxUint32)))
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("back up: %w", err); !stream.Begun() {
		return err
	}
	r.Logger().Warn("a backup was cut short", "client", r.RemoteAddr, "error", err)
	front.BreakOff(w) // Even if this has no effect, the client sees that the checksum is missing.
	return nil
}
