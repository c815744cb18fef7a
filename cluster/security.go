package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// NewSecret returns a random secret, fit for a line of a secret file or as a token.
func NewSecret() string { return trust.NewSecret() }

// ReloadFiles reads the files of the node's [SecurityConfig] now, rather than when they are next
// used. One that fails leaves its previous content in force, and a warning in the status.
func (n *Node) ReloadFiles() error { return n.engine.Files.Reload() }

// credentials are a SecurityConfig's, loaded. Each but files is nil if it was not given.
type credentials struct {
	files                *trust.Files
	secrets, linkSecrets *trust.Secrets
	tokens               *trust.Tokens
	tls                  *tls.Config
	authority            *trust.Authority
}

func (c *SecurityConfig) load(logger *slog.Logger) (credentials, error) {
	files := trust.NewFiles(logger)
	loaded := credentials{files: files, tls: c.TLS}
	var secretsErr, linkSecretsErr, tokensErr, tlsErr error
	loaded.secrets, secretsErr = loadSecrets("secret", trust.SecretsFromFile, c.SecretFile, c.Secrets, nil, files)
	loaded.linkSecrets, linkSecretsErr = loadSecrets("link secret", trust.LinkSecretsFromFile, c.LinkSecretFile, c.LinkSecrets, c.BoundLinkSecrets, files)
	loaded.tokens, tokensErr = c.loadTokens(files)
	switch {
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		tlsErr = errors.New("TLS needs both a certificate file and a key file")
	case c.TLSCertFile != "" && c.TLS != nil:
		tlsErr = errors.New("give TLS files or a TLS config, not both")
	case c.TLSCertFile != "":
		loaded.tls, tlsErr = trust.TLSFromFiles(c.TLSCertFile, c.TLSKeyFile, files)
	}
	if err := errors.Join(secretsErr, linkSecretsErr, tokensErr, tlsErr); err != nil {
		return loaded, err
	}
	if err := model.ValidateGlobs(c.AuditTrees); err != nil {
		return loaded, fmt.Errorf("the trees to audit: %w", err)
	}
	return loaded, loaded.trustClients(c.TLSClientCAFile, files)
}

func (c *credentials) trustClients(caFile string, files *trust.Files) (err error) {
	switch {
	case caFile == "":
		return nil
	case c.tls == nil:
		return errors.New("client certificates need TLS: give --tls-cert and --tls-key too")
	}
	if c.authority, err = trust.AuthorityFromFile(caFile, files); err == nil {
		c.tls = c.authority.Asking(c.tls)
	}
	return err
}

func (c *SecurityConfig) loadTokens(files *trust.Files) (*trust.Tokens, error) {
	given, hasAuthority := c.Tokens != nil || c.Grants != nil, c.TLSClientCAFile != ""
	switch {
	case c.TokenFile != "" && given:
		return nil, errors.New("give a token file or tokens, not both")
	case c.TokenFile != "":
		return trust.TokensFromFile(c.TokenFile, hasAuthority, files)
	case !given:
		return nil, nil
	}
	var listings []trust.Listing
	for token, access := range c.Tokens {
		listings = append(listings, trust.Listing{Token: token, Access: string(access)})
	}
	for _, g := range c.Grants {
		listings = append(listings, trust.Listing{Token: g.Token, CommonName: g.CommonName, Access: string(g.Access), Name: g.Name, Trees: g.Trees})
	}
	return trust.TokensFrom(listings, hasAuthority)
}

func loadSecrets(what string, follow func(string, *trust.Files) (*trust.Secrets, error), file string, shared [][]byte, bySite map[string][][]byte, files *trust.Files) (*trust.Secrets, error) {
	switch given := shared != nil || bySite != nil; {
	case file != "" && given:
		return nil, fmt.Errorf("give a %s file or %[1]ss, not both", what)
	case file != "":
		return follow(file, files)
	case given:
		return trust.SecretsFromBytes(shared, bySite)
	}
	return nil, nil
}
