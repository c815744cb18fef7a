package transport

import (
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// linkProtocol is the name under which a link offers TLS.
const linkProtocol = "heliograph-link"

// The ways in which two sites' link secrets can fail to match.
var (
	errNoLinkSecret        = errors.New("this node has a site secret but no link secret, and makes no link in plaintext: give both sites the same --link-secret-file")
	errWrongLinkSecret     = errors.New("wrong link secret: give both sites the same --link-secret-file")
	errLinkSecretRejected  = errors.New("wrong link secret: the other site does not accept this node's first one, so add it to that site's --link-secret-file")
	errPeerHasNoLinkSecret = errors.New("the other site has no link secret, and this node has one: give both sites the same --link-secret-file")
	errLinkSecretNeeded    = errors.New("the other site requires a link secret, and this node has none: give both sites the same --link-secret-file")
)

// inLinkTerms rewords a failed handshake, whose advice is about the site's secret.
func inLinkTerms(err error) error {
	switch {
	case errors.Is(err, trust.ErrWrongSecret):
		return errWrongLinkSecret
	case errors.Is(err, errSecretRejected):
		return errLinkSecretRejected
	case errors.Is(err, errPeerHasNoSecret):
		return errPeerHasNoLinkSecret
	case errors.Is(err, errSecretNeeded):
		return errLinkSecretNeeded
	}
	return err
}

func isAboutLinkSecrets(err error) bool {
	return isAny(err, errNoLinkSecret, errWrongLinkSecret, errLinkSecretRejected, errPeerHasNoLinkSecret, errLinkSecretNeeded)
}
