package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// NewSecret returns a random secret, fit for a line of a secret file or as a token.
func NewSecret() string { return trust.NewSecret() }

// credentials are a SecurityConfig's, loaded. Each is nil if it was not given.
type credentials struct {
	secrets, linkSecrets *trust.Secrets
	tokens               *trust.Tokens
	tls                  *tls.Config
}

func (c *SecurityConfig) load(logger *slog.Logger) (credentials, error) {
	loaded := credentials{tls: c.TLS}
	var secretsErr, linkSecretsErr, tokensErr, tlsErr error
	loaded.secrets, secretsErr = loadSecrets("secret", c.SecretFile, c.Secrets, logger)
	loaded.linkSecrets, linkSecretsErr = loadSecrets("link secret", c.LinkSecretFile, c.LinkSecrets, logger)
	switch {
	case c.TokenFile != "" && c.Tokens != nil:
		tokensErr = errors.New("give a token file or tokens, not both")
	case c.TokenFile != "":
		loaded.tokens, tokensErr = trust.TokensFromFile(c.TokenFile, logger)
	case c.Tokens != nil:
		levels := map[string]string{}
		for token, access := range c.Tokens {
			levels[token] = string(access)
		}
		loaded.tokens, tokensErr = trust.TokensFromMap(levels)
	}
	switch {
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		tlsErr = errors.New("TLS needs both a certificate file and a key file")
	case c.TLSCertFile != "" && c.TLS != nil:
		tlsErr = errors.New("give TLS files or a TLS config, not both")
	case c.TLSCertFile != "":
		loaded.tls, tlsErr = trust.TLSFromFiles(c.TLSCertFile, c.TLSKeyFile, logger)
	}
	return loaded, errors.Join(secretsErr, linkSecretsErr, tokensErr, tlsErr)
}

func loadSecrets(what, file string, given [][]byte, logger *slog.Logger) (*trust.Secrets, error) {
	switch {
	case file != "" && given != nil:
		return nil, fmt.Errorf("give a %s file or %[1]ss, not both", what)
	case file != "":
		return trust.SecretsFromFile(file, logger)
	case given != nil:
		return trust.SecretsFromBytes(given)
	}
	return nil, nil
}
