package trust

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

const (
	minSecretBytes = 16
	secretAdvice   = `make one with "heliograph secret"`
)

// purpose says what a key proves: being a site's member, or a linked site.
type purpose int

const (
	forSite purpose = iota
	forLinks
	purposes
)

// keyLabels are part of the peer protocol: another text gives other keys.
var keyLabels = [purposes]string{forSite: "heliograph site peer key v1", forLinks: "heliograph link key v1"}

// ErrWrongSecret ends a handshake with a peer that proved none of our secrets.
var ErrWrongSecret = errors.New("the peer's secret is not one of this node's")

// NewSecret returns 256 random bits as text, fit for a secret or a token.
func NewSecret() string {
	var secret [32]byte
	rand.Read(secret[:])
	return hex.EncodeToString(secret[:])
}

// Secrets are the secrets of a site, or of its links. They are safe for concurrent use.
type Secrets struct {
	source  *source[keyrings]
	purpose purpose
	// site is the other end of a link, if that is known.
	site string
}

// Key is the public key that stands for one secret.
type Key [ed25519.PublicKeySize]byte

type keyrings struct {
	shared [purposes]keyring
	// bound has the link secrets that are for one site. That site can use no other.
	bound map[string]*keyring
}

type keyring struct {
	keys []Key
	// certificate proves keys[0].
	certificate tls.Certificate
}

// SecretsFromFile follows a file that has one secret on each line.
func SecretsFromFile(path string, files *Files) (*Secrets, error) {
	return followSecrets(path, files, func(line string) (secret, site string, bound bool) { return line, "", false })
}

// boundLine also fits near misses, so that they are refused and not taken for shared secrets.
var boundLine = regexp.MustCompile(`^(?:(.*\S)\s+)?(sites?\s*=.*)$`)

// LinkSecretsFromFile is SecretsFromFile for a file whose lines may end with "site=NAME".
func LinkSecretsFromFile(path string, files *Files) (*Secrets, error) {
	return followSecrets(path, files, func(line string) (secret, site string, bound bool) {
		if parts := boundLine.FindStringSubmatch(line); parts != nil {
			return parts[1], strings.TrimPrefix(parts[2], "site="), true
		}
		return line, "", false
	})
}

func followSecrets(path string, files *Files, split func(line string) (secret, site string, bound bool)) (*Secrets, error) {
	source, err := follow("secret file", []string{path}, files, func(contents [][]byte) (_ *keyrings, err error) {
		rings := &keyrings{bound: map[string]*keyring{}}
		for number, line := range lines(contents[0]) {
			if secret, site, bound := split(line); bound {
				err = rings.bind([]byte(secret), site)
			} else {
				err = rings.add([]byte(secret))
			}
			if err != nil {
				return nil, fmt.Errorf("secret file %q, line %d: %w", path, number, err)
			}
		}
		if !rings.seal() {
			return nil, fmt.Errorf("secret file %q holds no secret: %s", path, secretAdvice)
		}
		return rings, nil
	})
	if err != nil {
		return nil, err
	}
	return &Secrets{source: source}, nil
}

// SecretsFromBytes returns secrets that never change, of which some may be for one linked
// site each. It keeps none of the slices.
func SecretsFromBytes(secrets [][]byte, bySite map[string][][]byte) (*Secrets, error) {
	rings := &keyrings{bound: map[string]*keyring{}}
	for i, secret := range secrets {
		if err := rings.add(secret); err != nil {
			return nil, fmt.Errorf("secret %d: %w", i+1, err)
		}
	}
	for site, own := range bySite {
		for i, secret := range own {
			if err := rings.bind(secret, site); err != nil {
				return nil, fmt.Errorf("secret %d of a linked site: %w", i+1, err)
			}
		}
	}
	if !rings.seal() {
		return nil, errors.New("no secret was given: " + secretAdvice)
	}
	return &Secrets{source: fixed(rings)}, nil
}

func (r *keyrings) add(secret []byte) error {
	return cmp.Or(r.shared[forSite].add(secret, forSite), r.shared[forLinks].add(secret, forLinks))
}

func (r *keyrings) bind(secret []byte, site string) error {
	if model.ValidateName("", site) != nil {
		return errors.New("want site=NAME at the end, with no space, and a name of 1 to 64 of A-Za-z0-9._-")
	}
	if r.bound[site] == nil {
		r.bound[site] = new(keyring)
	}
	return r.bound[site].add(secret, forLinks)
}

// seal reports whether there is any secret. If none is shared, any other site meets one that nobody has.
func (r *keyrings) seal() bool {
	return len(r.shared[forSite].keys) > 0 || (len(r.bound) > 0 && r.add([]byte(NewSecret())) == nil)
}

func (r *keyring) add(secret []byte, p purpose) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("a secret needs at least %d bytes: %s", minSecretBytes, secretAdvice)
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, keyLabels[p], ed25519.SeedSize)
	if err != nil {
		return fmt.Errorf("derive a key: %w", err)
	}
	private := ed25519.NewKeyFromSeed(seed)
	if len(r.keys) == 0 {
		// The certificate only carries the key: nobody reads its names or dates.
		blank := &x509.Certificate{}
		der, err := x509.CreateCertificate(rand.Reader, blank, blank, private.Public(), private)
		if err != nil {
			return fmt.Errorf("make a certificate: %w", err)
		}
		r.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
	}
	r.keys = append(r.keys, Key(private.Public().(ed25519.PublicKey)))
	return nil
}

// With returns the secrets of a link with one site, whose keys no site accepts from a member.
// It returns nil for nil.
func (s *Secrets) With(site string) *Secrets {
	if s == nil {
		return nil
	}
	return &Secrets{source: s.source, purpose: forLinks, site: site}
}

func (s *Secrets) ring() *keyring {
	rings := s.source.current()
	return cmp.Or(rings.bound[s.site], &rings.shared[s.purpose])
}

// Own returns the key of the first secret, which new connections prove.
func (s *Secrets) Own() Key { return s.ring().keys[0] }

// Accepts reports whether the secret behind a key is still among these.
func (s *Secrets) Accepts(key Key) bool { return slices.Contains(s.ring().keys, key) }

// PeerTLS returns the configuration for either end of one connection between
// peers, and the key that this end will prove.
func (s *Secrets) PeerTLS() (*tls.Config, Key) {
	ring := s.ring()
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{ring.certificate},
		ClientAuth:   tls.RequireAnyClientCert,
		// This skips only the chain and the host name. TLS still checks that the
		// peer holds the private half of the key that VerifyConnection pins.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !slices.Contains(ring.keys, PeerKey(state)) {
				return ErrWrongSecret
			}
			return nil
		},
		// A resumed session would prove nothing anew.
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, ring.keys[0]
}

// PeerKey returns the key that the other end showed, or else the zero Key.
func PeerKey(state tls.ConnectionState) Key {
	if len(state.PeerCertificates) > 0 {
		if public, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
			return Key(public)
		}
	}
	return Key{}
}
