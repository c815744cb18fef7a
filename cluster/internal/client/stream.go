package client

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

// streamSilence is how long a stream waits for its next part.
const streamSilence = 30 * time.Second

// Scan implements [session.Backend].
func (c *Client) Scan(ctx context.Context, by time.Time, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	return c.stream(ctx, by, rpcwire.Scan, request, func(part *messages.StreamPart) bool { return page(part.Entries) })
}

// Backup implements [session.Backend].
func (c *Client) Backup(ctx context.Context, by time.Time, w io.Writer, request *messages.BackupRequest) error {
	var writeErr error
	err := c.stream(ctx, by, rpcwire.Backup, request, func(part *messages.StreamPart) bool {
		_, writeErr = w.Write(part.Data)
		return writeErr == nil
	})
	return errors.Join(err, writeErr)
}

// stream passes on parts until the last, or until use returns false.
func (c *Client) stream(ctx context.Context, by time.Time, method rpcwire.Method, request rpcwire.Message, use func(*messages.StreamPart) bool) error {
	a, err := c.pool.begin(ctx)
	if err != nil {
		return err
	}
	defer a.end()
	silence := time.AfterFunc(time.Until(by), func() { a.cancel(errSilent) })
	defer silence.Stop()

	answer, body, err := a.conn.open(a.ctx, method, request)
	if err = a.answered(answer, err); err != nil {
		return readError(nil, err)
	}
	defer body.Close()
	if refusal := model.ReplyError(answer.Reply); refusal != nil {
		body.skipEnd()
		return refusal
	}
	for begun := false; ; begun = true {
		var part messages.StreamPart
		silence.Reset(streamSilence)
		err := rpcwire.ReadFrame(body, &part)
		if err == nil && part.Last {
			body.skipEnd()
			if part.Failure == "" {
				return nil
			}
			err = errors.New(part.Failure)
		}
		silence.Stop()
		// Parts that had arrived can still be read after the attempt was ended.
		if cause := context.Cause(a.ctx); cause != nil {
			err = cause
		}
		switch {
		case err != nil && !begun:
			return model.Transient(a.conn.address + ": " + err.Error())
		case ctx.Err() != nil:
			return model.CutShort{Cause: ctx.Err()}
		case errors.Is(err, io.EOF):
			return model.CutShort{Cause: io.ErrUnexpectedEOF}
		case err != nil:
			return model.CutShort{Cause: err}
		case !use(&part):
			return nil
		}
	}
}
