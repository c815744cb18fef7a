package etcd

import (
	"context"
	"encoding/base64"
	"net/http"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/plainhttp"
)

// Gateway is a cluster that is written to through its leader's JSON gateway.
type Gateway struct {
	*Cluster
	http plainhttp.Client
}

// StartGateway is Start for plain HTTP.
func StartGateway(ctx context.Context, binary, dir string) (*Gateway, error) {
	c, err := Start(ctx, binary, dir)
	if err != nil {
		return nil, err
	}
	return &Gateway{c, plainhttp.Client{Address: c.leader.api}}, nil
}

// Put writes one key.
func (g *Gateway) Put(_ context.Context, key string, value []byte) error {
	body := append(make([]byte, 0, 2*len(value)+64), `{"key":"`...)
	body = append(base64.StdEncoding.AppendEncode(body, []byte(key)), `","value":"`...)
	body = append(base64.StdEncoding.AppendEncode(body, value), `"}`...)
	return g.http.Do(http.MethodPost, "/v3/kv/put", body)
}

// Close kills every member.
func (g *Gateway) Close() {
	g.http.Close()
	g.Cluster.Close()
}

// Impatient is a cluster whose writes are Retrying, at every member in turn.
type Impatient struct {
	*Cluster
	all Retrying
}

// StartImpatient is Start for failovers.
func StartImpatient(ctx context.Context, binary, dir string) (*Impatient, error) {
	c, err := Start(ctx, binary, dir)
	if err != nil {
		return nil, err
	}
	var endpoints []string
	for _, m := range c.members {
		endpoints = append(endpoints, m.api)
	}
	all, err := Dial(endpoints...)
	if err != nil {
		c.Close()
		return nil, err
	}
	return &Impatient{c, Retrying{all}}, nil
}

// Put writes one key, and tries for ten seconds.
func (i *Impatient) Put(ctx context.Context, key string, value []byte) error {
	return i.all.Put(ctx, key, value)
}

// Close kills every member.
func (i *Impatient) Close() {
	i.all.Close()
	i.Cluster.Close()
}
