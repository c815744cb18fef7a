package rest

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"filippo.io/age"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const maxRecipients = 32

// backupOutlet is a [service.Outlet] for pages that go out as they are, or encrypted.
type backupOutlet struct {
	client     io.Writer
	recipients []age.Recipient
	// encrypted is made with the first byte, so that an error before that can still be answered.
	encrypted io.WriteCloser
}

func (*backupOutlet) BeginPage() {}

func (*backupOutlet) EndPage() bool { return true }

func (o *backupOutlet) Write(data []byte) (_ int, err error) {
	if len(o.recipients) == 0 {
		return o.client.Write(data)
	}
	if o.encrypted == nil {
		if o.encrypted, err = age.Encrypt(o.client, o.recipients...); err != nil {
			return 0, err
		}
	}
	return o.encrypted.Write(data)
}

func backup(w http.ResponseWriter, r *front.Request) error {
	// A caller that names no format may be of release 1, which reads only the first.
	body := struct {
		Format     int64    `json:"format"`
		Recipients []string `json:"recipients"`
	}{Format: int64(messages.FirstLevel)}
	if err := readJSON(w, r, maxAdminBodyBytes, &body); err != nil {
		return err
	}
	if body.Format < 1 {
		return front.Invalid(`"format" is the newest format of backups that the caller reads, from 1 up, not %d`, body.Format)
	}
	recipients, err := parseRecipients(body.Recipients)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	outlet := &backupOutlet{client: front.Paced(w), recipients: recipients}
	stream := r.Caller.StreamTo(outlet)
	err = r.Caller.Backup(r.Context(), stream, &messages.BackupRequest{NewestFormat: uint32(min(body.Format, math.MaxUint32))})
	if err == nil && outlet.encrypted != nil {
		err = outlet.encrypted.Close()
	}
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

// parseRecipients takes an empty list for a mistake, since the backup would then go out in the clear.
func parseRecipients(keys []string) ([]age.Recipient, error) {
	if keys == nil {
		return nil, nil
	}
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
	if err == nil {
		_, err = age.Encrypt(io.Discard, recipients[:min(len(recipients), maxRecipients)]...) // Some kinds do not mix.
	}
	if err != nil || len(recipients) > maxRecipients {
		// The parser's own words could repeat a secret key that was given by mistake.
		return nil, front.Invalid(`"recipients" is 1 to %d of age's public keys, which begin with age1, and are all post-quantum or none`, maxRecipients)
	}
	return recipients, nil
}

func verify(w http.ResponseWriter, r *front.Request) error {
	if err := readJSON(w, r, maxAdminBodyBytes, &struct{}{}); err != nil {
		return err
	}
	var check kv.Check
	err := withinTimeout(w, r, maxWait, func(ctx context.Context) (err error) {
		check, err = r.Caller.Client().Verify(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Passed bool `json:"passed"`
		kv.Check
	}{check.Passed(), check})
}
