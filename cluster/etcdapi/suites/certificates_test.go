package suites

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
)

// authority signs certificates with openssl, as the manual does.
type authority struct {
	t    *testing.T
	dir  string
	file string
}

var newKey = []string{"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"}

func newAuthority(t *testing.T) authority {
	a := authority{t: t, dir: t.TempDir()}
	a.file = filepath.Join(a.dir, "ca.crt")
	run(t, "openssl", append(newKey, "-subj", "/CN=authority", "-keyout", filepath.Join(a.dir, "ca.key"), "-out", a.file)...)
	return a
}

// issue returns the files of a certificate for a server at a host, and for a client of that name.
func (a authority) issue(name, host string) (certificate, key string) {
	certificate, key = filepath.Join(a.dir, name+".crt"), filepath.Join(a.dir, name+".key")
	run(a.t, "openssl", append(newKey, "-subj", "/CN="+name, "-keyout", key, "-out", certificate, "-CA", a.file, "-CAkey", filepath.Join(a.dir, "ca.key"),
		"-addext", "subjectAltName=IP:"+host, "-addext", "basicConstraints=CA:FALSE")...)
	return certificate, key
}

func (a authority) trusting() *tls.Config {
	pem, err := os.ReadFile(a.file)
	check(a.t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(pem)
	return config
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
