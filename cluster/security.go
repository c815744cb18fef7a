package cluster

import (
	"crypto/tls"
	"errors"
	"log/slog"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// NewSecret returns a random secret, fit for a line of a secret file or as a token.
func NewSecret() string { return trust.NewSecret() }

// credentials are a SecurityConfig's, loaded. Each is nil if it was not given.
type credentials struct {
	secrets *trust.Secrets
	tokens  *trust.Tokens
	tls     *tls.Config
}

func (c *SecurityConfig) load(logger *slog.Logger) (credentials, error) {
	loaded := credentials{tls: c.TLS}
	var secretsErr, tokensErr, tlsErr error
	switch {
	case c.SecretFile != "" && c.Secrets != nil:
		secretsErr = errors.New("give a secret file or secrets, not both")
	case c.SecretFile != "":
		loaded.secrets, secretsErr = trust.SecretsFromFile(c.SecretFile, logger)
	case c.Secrets != nil:
		loaded.secrets, secretsErr = trust.SecretsFromBytes(c.Secrets)
	}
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
	return loaded, errors.Join(secretsErr, tokensErr, tlsErr)
}
