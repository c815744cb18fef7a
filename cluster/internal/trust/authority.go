package trust

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"
)

// Authority is the certificates that may sign a client's. It is safe for concurrent use.
type Authority struct{ source *source[roots] }

type roots struct {
	pool *x509.CertPool
	list []*x509.Certificate
}

// AuthorityFromFile follows a PEM file.
func AuthorityFromFile(path string, files *Files) (*Authority, error) {
	source, err := follow("client CA file", []string{path}, files, func(contents [][]byte) (*roots, error) {
		trusted := &roots{pool: x509.NewCertPool()}
		for block, rest := pem.Decode(contents[0]); block != nil; block, rest = pem.Decode(rest) {
			root, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("client CA file %q must hold only certificates: %w", path, err)
			}
			trusted.pool.AddCert(root)
			trusted.list = append(trusted.list, root)
		}
		if len(trusted.list) == 0 {
			return nil, fmt.Errorf("client CA file %q holds no certificate in PEM", path)
		}
		return trusted, nil
	})
	if err != nil {
		return nil, err
	}
	return &Authority{source}, nil
}

// Asking returns a server's configuration that also asks for a client's certificate. A client
// may give none, as probes and the holders of tokens do.
func (a *Authority) Asking(server *tls.Config) *tls.Config {
	asking := server.Clone()
	asking.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config := server
		if server.GetConfigForClient != nil {
			if own, err := server.GetConfigForClient(hello); err != nil {
				return nil, err
			} else if own != nil {
				config = own
			}
		}
		config = config.Clone()
		config.ClientAuth, config.ClientCAs = max(config.ClientAuth, tls.VerifyClientCertIfGiven), a.source.current().pool
		return config, nil
	}
	return asking
}

// CommonName returns that of a certificate which TLS has verified. It checks again what can change
// while a connection lasts, and what a host's own server would not have checked.
func (a *Authority) CommonName(chains [][]*x509.Certificate) (name string, trusted bool) {
	for _, chain := range chains {
		if time.Now().Before(chain[0].NotAfter) && slices.ContainsFunc(a.source.current().list, chain[len(chain)-1].Equal) {
			return chain[0].Subject.CommonName, true
		}
	}
	return "", false
}
