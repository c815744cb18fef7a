package kv

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/client"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// ClientConfig says how to reach a site.
type ClientConfig struct {
	// Endpoints are the HOST:PORT API addresses of the site's nodes, or of a TCP
	// load balancer before them. The client uses the primary if it is among them,
	// and else a node that forwards. A witness may be listed: it is never sent a
	// key, a value or a tree's name.
	Endpoints []string
	// Token is the bearer token, if the site has tokens.
	Token string
	// TLS is needed if the API is behind TLS. An empty config trusts the
	// system's roots.
	TLS *tls.Config
	// Discover has the client also use the addresses that the site's data nodes
	// advertise, and keep up with them as they change. Before it sends its token or any
	// data to one, it checks that the node there is the one that was listed. With TLS,
	// that node's certificate must be for the advertised host, whatever ServerName says.
	Discover bool
}

// Dial returns a client as soon as a node has answered; the site need not have a
// primary yet. While no endpoint answers it keeps trying, until ctx ends or for
// 5 seconds if that has no deadline, and then returns [ErrUnavailable]. A bad
// config, a refused token or a TLS mismatch fails at once.
//
// ctx covers dialling only. Close the client when done.
func Dial(ctx context.Context, config ClientConfig) (*Client, error) {
	backend, err := client.Dial(ctx, client.Config(config))
	if err != nil {
		return nil, fmt.Errorf("dial: %w", err)
	}
	c := new(Client)
	binding.Bind[binding.Site[Status]](c, dialled{session.New(backend, session.DefaultPendingBytes), backend})
	return c, nil
}

// dialled is a site that is reached over the network.
type dialled struct {
	*session.Session
	backend *client.Client
}

func (d dialled) Status(ctx context.Context) (status Status, err error) {
	// A node of release 1 leaves out the level and the silences.
	status.Level = messages.FirstLevel
	err = d.Poll(ctx, func(by time.Time) error { return d.backend.Status(ctx, by, &status) })
	for i := range status.Members {
		status.Members[i].Silence = cmp.Or(status.Members[i].Silence, SilenceNone)
	}
	return status, err
}
