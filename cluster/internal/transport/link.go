package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

// linkProtocol is the name under which a link offers TLS.
const linkProtocol = "heliograph-link"

// callerPrefix begins one more, with the dialler's site. That tells the acceptor which secret to prove.
const callerPrefix = "heliograph-link-from/"

// Sites names the two ends of a link.
type Sites struct{ From, To string }

func callerOf(offer *tls.ClientHelloInfo) string {
	for _, protocol := range offer.SupportedProtos {
		if site, found := strings.CutPrefix(protocol, callerPrefix); found {
			return site
		}
	}
	return ""
}

// vouched passes on no hello from a site that the peer's secret is not good for.
func (t *Transport) vouched(p *Pipe, c *conn, deliver func(*messages.LinkMessage)) func(*messages.LinkMessage) {
	return func(m *messages.LinkMessage) {
		if hello := m.GetHello(); hello != nil && t.config.LinkSecrets != nil {
			if !t.config.LinkSecrets.With(hello.FromSite).Accepts(c.peerKey) {
				refusal := fmt.Errorf("the link secret that was proved is not that of site %.64q", hello.FromSite)
				t.complain("rejected a link", c, refusal)
				p.Send(&messages.LinkMessage{Body: &messages.LinkMessage_Ack{Ack: &messages.Ack{Status: messages.Ack_REFUSED, Reason: refusal.Error()}}})
				p.HangUp()
				return
			}
			c.site.Store(new(strings.Clone(hello.FromSite)))
		}
		deliver(m)
	}
}

// The ways in which two sites' link secrets can fail to match.
var (
	errNoLinkSecret        = errors.New("this node has a site secret but no link secret, and makes no link in plaintext: give both sites the same --link-secret-file")
	errWrongLinkSecret     = errors.New("wrong link secret: give both sites the same --link-secret-file, or a secret that each has bound to the other's name")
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
