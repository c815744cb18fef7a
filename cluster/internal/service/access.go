package service

import (
	"cmp"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// Operation is a kind of thing that a caller may ask for.
type Operation int

// The operations.
const (
	// Probe asks which node this is, and whether it is up.
	Probe Operation = iota + 1
	// Greet asks for the route and the endpoints, which a client with any token needs.
	Greet
	// Observe asks for the status or the metrics.
	Observe
	// Read reads trees, or the site's settings.
	Read
	// Write changes trees.
	Write
	// Backup copies the whole site.
	Backup
	// Administer changes the primary, the members or the links.
	Administer
	// Profile asks where the process spends its time and memory.
	Profile
)

// requirements says what each operation needs.
var requirements = [...]struct {
	word      string
	access    trust.Access
	onWitness bool
}{
	Probe:      {"probe", trust.None, true},
	Greet:      {"greet", trust.Read, true},
	Observe:    {"observe", trust.Read, true},
	Read:       {"read", trust.Read, false},
	Write:      {"write", trust.Write, false},
	Backup:     {"backup", trust.Backup, false},
	Administer: {"administer", trust.Admin, false},
	Profile:    {"profile", trust.Admin, true},
}

// Access returns the least access that the operation needs.
func (o Operation) Access() trust.Access { return requirements[o].access }

// OnWitness reports whether a witness serves the operation.
func (o Operation) OnWitness() bool { return requirements[o].onWitness }

// Denial is the service's own refusal of a caller, for want of access or of budget.
// It is about the caller and not the request, so a front reports it alone, without the
// context that has been wrapped around it.
type Denial struct{ error }

func (d Denial) Unwrap() error { return d.error }

func deny(kind error, format string, args ...any) error {
	return Denial{fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))}
}

// The refusals that a protocol may have its own words for.
var (
	ErrNoToken       = deny(model.ErrUnauthorized, "this API needs a bearer token")
	ErrUnknownToken  = deny(model.ErrUnauthorized, "the token is not one of this node's")
	errUnlisted      = deny(model.ErrUnauthorized, "the client's certificate is no longer trusted, or its common name is not in the token file")
	errNoCertificate = deny(model.ErrUnauthorized, "this API needs a client certificate")
	ErrWitness       = fmt.Errorf("%w: this node is a witness, which holds no data; use a data node", model.ErrUnavailable)
)

// These stand for callers that no token file lists.
var (
	nobody   = &trust.Grant{Label: "unknown"}
	anybody  = &trust.Grant{Access: trust.Admin, Label: "anonymous"}
	embedder = &trust.Grant{Access: trust.Admin, Label: "the host program"}
)

// Anonymous reports whether the node asks for no credentials, and so lets anyone do anything.
func (c *Caller) Anonymous() bool {
	return c.service.config.Tokens == nil && c.service.config.Authority == nil
}

// TakesTokens reports whether the node has any.
func (c *Caller) TakesTokens() bool { return c.service.config.Tokens != nil }

// Certified reports whether the caller goes by its certificate. A token counts first.
func (c *Caller) Certified() bool {
	config := &c.service.config
	return config.Authority != nil && len(c.credentials.Chains) > 0 && (!c.credentials.HasToken || config.Tokens == nil)
}

func (c *Caller) lookUpGrant() *trust.Grant {
	switch tokens := c.service.config.Tokens; {
	case c.Anonymous():
		return anybody
	case c.Certified():
		name, trusted := c.service.config.Authority.CommonName(c.credentials.Chains)
		if trusted && tokens == nil {
			return &trust.Grant{Access: trust.Admin, Label: name, Owner: name}
		} else if trusted {
			return cmp.Or(tokens.ForCommonName(name), &trust.Grant{Label: "unlisted certificate " + name})
		}
	case c.credentials.HasToken && tokens != nil:
		return cmp.Or(tokens.ForToken(c.credentials.Token), nobody)
	}
	return nobody
}

// Admit returns an error unless the caller may ask this node for the operation.
func (c *Caller) Admit(operation Operation) error {
	// The backend refuses the host for a witness: once for a batch, not for each write in it.
	if c.host {
		return nil
	}
	if err := c.whyNot(operation); err != nil {
		return c.refuse(operation, err)
	}
	if !operation.OnWitness() && c.Route().Witness {
		return ErrWitness
	}
	return nil
}

// Lacks reports whether the caller's credentials are not enough for an operation. That is no refusal.
func (c *Caller) Lacks(operation Operation) bool { return c.whyNot(operation) != nil }

// whyNot says why the caller's credentials are not enough for an operation.
func (c *Caller) whyNot(operation Operation) error {
	switch held, needed := c.grant.Access, operation.Access(); {
	case held.Includes(needed), operation == Greet && held == trust.Backup:
		return nil
	case held != trust.None && needed == trust.Backup:
		return deny(model.ErrForbidden, "this needs backup or admin access, and the token gives %s access", held)
	case held != trust.None:
		return deny(model.ErrForbidden, "this needs %s access, and the token gives %s access", needed, held)
	case c.Certified():
		return errUnlisted
	case c.service.config.Tokens == nil:
		return errNoCertificate
	case c.credentials.HasToken:
		return ErrUnknownToken
	}
	return ErrNoToken
}
