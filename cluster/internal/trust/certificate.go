package trust

import (
	"crypto/tls"
	"fmt"
)

// TLSFromFiles returns a server's configuration that follows a PEM certificate
// and its key. While only one of the two has been replaced, the old pair serves.
func TLSFromFiles(cert, key string, files *Files) (*tls.Config, error) {
	source, err := follow("TLS certificate", []string{cert, key}, files, func(contents [][]byte) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return nil, fmt.Errorf("TLS certificate %q with key %q: %w", cert, key, err)
		}
		return &pair, nil
	})
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return source.current(), nil },
	}, nil
}
