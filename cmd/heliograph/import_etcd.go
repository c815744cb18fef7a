package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// etcdSource is the flags that say which etcd to import.
type etcdSource struct {
	FromEtcd     string `group:"From etcd" placeholder:"ENDPOINT" help:"Copy the keys of this etcd, with their revisions and leases, into a history tree that has none. Stop what uses it first."`
	FromEtcdCA   string `group:"From etcd" name:"from-etcd-ca" placeholder:"FILE" help:"Use TLS, and trust the certificates in this PEM file."`
	FromEtcdCert string `group:"From etcd" placeholder:"FILE" and:"etcd-tls" help:"Use TLS, and show etcd this certificate, in PEM."`
	FromEtcdKey  string `group:"From etcd" placeholder:"FILE" and:"etcd-tls" help:"That certificate's key, in PEM."`
	FromEtcdUser string `group:"From etcd" placeholder:"NAME:PASSWORD" help:"Sign in to etcd. Other users can see a flag, so prefer the variable."`
}

const sourceAdvice = "--from-etcd takes the client address of one member. If that is behind TLS, give --from-etcd-ca, and perhaps --from-etcd-cert and " +
	"--from-etcd-key. If it has users, give --from-etcd-user for one that may read every key."

func (f etcdSource) source() (source etcdapi.Source, err error) {
	address, secure := strings.CutPrefix(f.FromEtcd, "https://")
	source.Endpoint = strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/")
	source.User, source.Password, _ = strings.Cut(f.FromEtcdUser, ":")
	source.TLS, err = clientTLS(secure, tlsFile{"--from-etcd-ca", f.FromEtcdCA}, tlsFile{"--from-etcd-cert", f.FromEtcdCert}, tlsFile{"--from-etcd-key", f.FromEtcdKey})
	return source, err
}

func (c *importCommand) importEtcd(ctx context.Context) error {
	source, err := c.Etcd.source()
	if err != nil {
		return err
	}
	client, err := c.Site.dial(ctx, briefWait)
	if err != nil {
		return err
	}
	defer client.Close()
	tree, meter := cmp.Or(c.Tree, etcdapi.DefaultTree), newProgress()
	done, err := etcdapi.Import(ctx, source, client, tree, func(so etcdapi.Imported) { meter.show("imported %s", count(so.Keys, "key")) })
	if meter.clear(); err != nil && done.Revision != 0 {
		return advised{err, "The tree cannot be used until an import has ended. Run this again once the cause is mended."}
	} else if err != nil && adviceFor(err) == "" && !errors.Is(err, kv.ErrRefused) && !errors.Is(err, kv.ErrInvalid) {
		return advised{err, sourceAdvice}
	} else if err != nil {
		return err
	}
	fmt.Printf("imported %s and %s into tree %q, which is at revision %d\n", count(done.Keys, "key"), count(done.Leases, "lease"), tree, done.Revision)
	return nil
}
