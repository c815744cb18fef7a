package client

import (
	"context"
	"encoding/json"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// Leadership implements [session.Backend].
func (c *Client) Leadership(ctx context.Context, by time.Time) (session.Leadership, error) {
	var status struct{ Primary, Health, Reason string }
	err := c.Status(ctx, by, &status)
	return session.Leadership{Primary: status.Primary, Available: status.Health != "unavailable", Reason: status.Reason}, err
}

// Status makes one attempt to decode a node's status into a kv.Status, or into some
// of its fields. It asks a witness if no data node answers.
func (c *Client) Status(ctx context.Context, by time.Time, into any) error {
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	answer, err := c.exchange(ctx, rpcwire.Status, nil)
	if err != nil {
		if witnessAnswer := c.askWitness(ctx); witnessAnswer != nil {
			answer, err = witnessAnswer, nil
		}
	}
	if err = readError(answer, err); err != nil {
		return err
	}
	return json.Unmarshal(answer.StatusJson, into)
}

// askWitness returns a witness's status if only a witness answers, or else nil.
func (c *Client) askWitness(ctx context.Context) *messages.ClientAnswer {
	witness, found := c.pool.loneWitness()
	if !found {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.pool.life, cancel)()
	// A load balancer that takes turns may lead to each of the dead nodes first.
	for range model.MaxCopies {
		socket, err := c.pool.dialer.dial(ctx, witness)
		if err != nil {
			return nil
		}
		answer, err := socket.ask(ctx, rpcwire.Status, nil)
		if socket.close(); err == nil {
			return answer
		}
	}
	return nil
}
