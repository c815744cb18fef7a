package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// dialSettleTime is how long Dial, once it could return, waits for the other
// endpoints in case one of them is the primary.
const dialSettleTime = 150 * time.Millisecond

// Config is kv.ClientConfig.
type Config struct {
	Endpoints []string
	Token     string
	TLS       *tls.Config
	Discover  bool
}

// Client implements [session.Backend].
type Client struct {
	pool              *pool
	reads, staleReads *session.Merger[*messages.ReadKey, found]
	// locator finds the address of a node that serves, for all watches at once.
	locator     *session.Merger[struct{}, target]
	watchDialer *dialer
}

// found is one key's share of a merged read.
type found struct {
	entry *messages.KeyValue
	err   error
}

// Dial returns a client once a node has answered.
func Dial(ctx context.Context, config Config) (*Client, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", model.ErrInvalid, err)
	}
	c := &Client{pool: newPool(newDialer(ctx, config), slices.Compact(slices.Sorted(slices.Values(config.Endpoints))))}
	c.reads, c.staleReads = session.NewMerger(c.reader(false)), session.NewMerger(c.reader(true))
	c.locator, c.watchDialer = session.NewMerger(c.locate), newDialer(ctx, Config{Token: config.Token, TLS: config.TLS})
	var (
		firstVerdict time.Time
		reached      bool
	)
	err := session.Poll(ctx, func(time.Time) error {
		contact := c.pool.contact(ctx)
		reached = contact.reached
		if !reached && contact.mismatch == nil {
			return contact.trouble
		}
		if firstVerdict.IsZero() {
			firstVerdict = time.Now()
		}
		switch {
		case !contact.final && time.Since(firstVerdict) < dialSettleTime:
			return contact.trouble
		case reached:
			return nil
		}
		return contact.mismatch
	})
	if err != nil && !reached {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (config Config) validate() error {
	if len(config.Endpoints) == 0 {
		return errors.New("no endpoints; give the HOST:PORT of at least one node's API")
	}
	for _, address := range config.Endpoints {
		if !model.IsEndpoint(address) {
			return fmt.Errorf("endpoint %q is not HOST:PORT, such as 127.0.0.1:7400", address)
		}
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return unicode.IsControl(r) || unicode.IsSpace(r) }) {
		return errors.New("the token has a space or a control character in it")
	}
	return nil
}

// Close ends every attempt and closes every connection.
func (c *Client) Close() {
	c.pool.close()
	c.reads.Close()
	c.staleReads.Close()
	c.locator.Close()
}

// Clock implements [session.Backend].
func (c *Client) Clock() uint64 { return c.pool.clock.Load() }

// Call implements [session.Backend].
func (c *Client) Call(ctx context.Context, call *messages.Call) (*messages.Reply, error) {
	var (
		method  rpcwire.Method
		request rpcwire.Message
	)
	switch call := call.Request.(type) {
	case *messages.Call_Batch:
		method, request = rpcwire.Write, call.Batch
	case *messages.Call_Failover:
		method, request = rpcwire.Failover, call.Failover
	case *messages.Call_MemberChange:
		method, request = rpcwire.Member, call.MemberChange
	case *messages.Call_LinkChange:
		method, request = rpcwire.Link, call.LinkChange
	case *messages.Call_Verify:
		method = rpcwire.Verify
	case *messages.Call_LinkQuery:
		method = rpcwire.Links
	default:
		method = rpcwire.Read // A read of no keys is a barrier.
	}
	answer, err := c.exchange(ctx, method, request)
	if reason, ok := errors.AsType[unanswered](err); ok {
		return &messages.Reply{Code: messages.Code_UNKNOWN_OUTCOME, Reason: string(reason)}, nil
	}
	if reason, ok := errors.AsType[model.Transient](err); ok {
		return &messages.Reply{Code: messages.Code_NO_PRIMARY, Reason: string(reason)}, nil
	}
	if call.Level() > messages.FirstLevel {
		err = blameRelease1(err)
	}
	if err != nil {
		return nil, err
	}
	if answer.Reply == nil {
		return &messages.Reply{}, nil
	}
	return answer.Reply, nil
}

// Get implements [session.Backend].
func (c *Client) Get(ctx context.Context, by time.Time, key *messages.ReadKey, stale bool) (*messages.KeyValue, error) {
	reads := c.reads
	if stale {
		reads = c.staleReads
	}
	got, err := reads.Do(ctx, by, key)
	if got.entry.GetTime() == 0 {
		return nil, cmp.Or(err, got.err)
	}
	return got.entry, nil
}

func (c *Client) reader(stale bool) func(context.Context, []*messages.ReadKey) ([]found, error) {
	return func(ctx context.Context, keys []*messages.ReadKey) ([]found, error) {
		answer, err := c.exchange(ctx, rpcwire.Read, &messages.ReadRequest{Keys: keys, Stale: stale})
		all := make([]found, len(answer.GetEntries()))
		for i, entry := range answer.GetEntries() {
			all[i].entry = entry
			if mode, wrong := answer.WrongModes[uint32(i)]; wrong {
				all[i].err = model.WrongMode(mode)
			} else if i < len(keys) && slices.Contains(answer.Forbidden, uint32(i)) {
				all[i].err = fmt.Errorf("%w: %s", model.ErrForbidden, model.Uncovered(keys[i].Tree))
			}
		}
		return all, readError(answer, err)
	}
}

// Lookup implements [session.Backend].
func (c *Client) Lookup(ctx context.Context, by time.Time, request *messages.LookupRequest) (*messages.Lookup, error) {
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	answer, err := c.exchange(ctx, rpcwire.Lookup, request)
	if err = readError(answer, blameRelease1(err)); err == nil && len(answer.Lookup.GetEntries()) != len(request.Keys) {
		err = model.Transient("the node's answer lacks some of the keys")
	}
	return answer.GetLookup(), err
}

// blameRelease1 explains why a node has called a request invalid that the session had checked.
func blameRelease1(err error) error {
	if errors.Is(err, model.ErrInvalid) {
		return fmt.Errorf("%w: the node runs a release that does not know this request; upgrade every member of the site", model.ErrNeedsUpgrade)
	}
	return err
}

// Trees implements [session.Backend].
func (c *Client) Trees(ctx context.Context, by time.Time) ([]*messages.TreeInfo, error) {
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	answer, err := c.exchange(ctx, rpcwire.Trees, nil)
	return answer.GetTrees(), readError(answer, err)
}

// exchange makes one attempt at a request that has a single answer.
func (c *Client) exchange(ctx context.Context, method rpcwire.Method, request rpcwire.Message) (*messages.ClientAnswer, error) {
	answer, _, err := c.exchangeAt(ctx, method, request)
	return answer, err
}

// exchangeAt is exchange, and also says where the request went.
func (c *Client) exchangeAt(ctx context.Context, method rpcwire.Method, request rpcwire.Message) (answer *messages.ClientAnswer, at target, err error) {
	a, err := c.pool.begin(ctx)
	if err != nil {
		return nil, target{}, err
	}
	answer, err = a.conn.ask(a.ctx, method, request)
	err = a.answered(answer, err)
	a.end()
	return answer, a.conn.target, err
}

// readError is the error of a request that is safe to repeat.
func readError(answer *messages.ClientAnswer, err error) error {
	if reason, ok := errors.AsType[unanswered](err); ok {
		return model.Transient(reason)
	}
	if err != nil {
		return err
	}
	return model.ReplyError(answer.Reply)
}
