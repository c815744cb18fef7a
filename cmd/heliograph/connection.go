package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// How long a step waits if there is no --timeout.
const (
	briefWait = 5 * time.Second
	// longWait is for work that should outlast a failover on any preset.
	longWait = time.Minute
	// bulkWait is for deleting any number of keys.
	bulkWait = time.Hour
)

// connection is the flags of every command that talks to a site.
type connection struct {
	Endpoints     []string      `group:"Connection" short:"e" default:"${api}" placeholder:"HOST:PORT" help:"API addresses of the site's nodes. Default: ${default}."`
	Discover      bool          `group:"Connection" help:"Also use the addresses that the site's data nodes advertise."`
	Token         string        `group:"Connection" help:"The bearer token. Other users can see a flag, so prefer the variable."`
	TLS           bool          `group:"Connection" help:"Use TLS, and trust the system's certificate authorities."`
	TLSCA         string        `group:"Connection" name:"tls-ca" placeholder:"FILE" help:"Use TLS, and trust the certificates in this PEM file."`
	TLSClientCert string        `group:"Connection" placeholder:"FILE" and:"client-tls" help:"Use TLS, and show this certificate, in PEM, in place of a token."`
	TLSClientKey  string        `group:"Connection" placeholder:"FILE" and:"client-tls" help:"That certificate's key, in PEM."`
	Timeout       time.Duration `group:"Connection" placeholder:"DURATION" help:"How long each step waits for the site. Default: 5s; 1m for an import's writes, a change of members or primary, and any wait; 1h to delete a range."`
}

func (c *connection) Validate() error {
	if c.Timeout < 0 {
		return fmt.Errorf("--timeout cannot be negative, as %s is", c.Timeout)
	}
	return nil
}

// step limits one step to --timeout, or else to the given time.
func (c *connection) step(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(c.Timeout, wait))
}

func (c *connection) dial(ctx context.Context, wait time.Duration) (*kv.Client, error) {
	config := kv.ClientConfig{Endpoints: trimmed(c.Endpoints), Token: c.Token, Discover: c.Discover}
	var err error
	if config.TLS, err = c.tlsConfig(); err != nil {
		return nil, err
	}
	ctx, cancel := c.step(ctx, wait)
	defer cancel()
	client, err := kv.Dial(ctx, config)
	if errors.Is(err, kv.ErrUnavailable) {
		return nil, advised{err, `Start a node with "heliograph serve" or "heliograph local", or give the API addresses of yours, not their peer addresses, with --endpoints.`}
	}
	return client, err
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	return clientTLS(c.TLS, tlsFile{"--tls-ca", c.TLSCA}, tlsFile{"--tls-client-cert", c.TLSClientCert}, tlsFile{"--tls-client-key", c.TLSClientKey})
}

// tlsFile is a flag, and the path that it was given if any.
type tlsFile struct{ flag, path string }

// clientTLS returns nil unless TLS is wanted, or a file is given.
func clientTLS(wanted bool, authorities, certificate, key tlsFile) (*tls.Config, error) {
	if !wanted && authorities.path == "" && certificate.path == "" {
		return nil, nil
	}
	config := new(tls.Config)
	if certificate.path != "" {
		pair, err := tls.LoadX509KeyPair(certificate.path, key.path)
		if err != nil {
			return nil, fmt.Errorf("%s with %s: %w", certificate.flag, key.flag, err)
		}
		// Unlike Certificates, this shows it even to a node that trusts another authority, which then says so.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if authorities.path != "" {
		pem, err := os.ReadFile(authorities.path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", authorities.flag, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no certificate in PEM", authorities.flag, authorities.path)
		}
	}
	return config, nil
}

// call dials the site, and runs request as one step.
func (c *connection) call(ctx context.Context, wait time.Duration, request func(context.Context, *kv.Client) error) error {
	client, err := c.dial(ctx, briefWait)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := c.step(ctx, wait)
	defer cancel()
	return request(ctx, client)
}

// stream dials the site and runs transfer, which may take any time. A deadline
// would cut the transfer short, so --timeout is spent on a small read before it.
func (c *connection) stream(ctx context.Context, stale bool, transfer func(*kv.Client) error) error {
	return c.call(ctx, briefWait, func(waiting context.Context, client *kv.Client) error {
		if c.Timeout != 0 && !stale {
			// A backup token may make no other read.
			if _, err := client.Trees(waiting); err != nil && !errors.Is(err, kv.ErrForbidden) {
				return err
			}
		}
		return transfer(client)
	})
}

// trimmed drops the spaces that people type after the commas of a list.
func trimmed(items []string) []string {
	var list []string
	for _, item := range items {
		list = append(list, strings.TrimSpace(item))
	}
	return list
}
