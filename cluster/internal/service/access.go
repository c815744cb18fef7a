package service

import (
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
	// Observe asks for the status, the metrics or the endpoints.
	Observe
	// Read reads trees, or the site's settings.
	Read
	// Write changes trees.
	Write
	// Backup copies the whole site.
	Backup
	// Administer changes the primary, the members or the links.
	Administer
)

// requirements says what each operation needs.
var requirements = [...]struct {
	access    trust.Access
	onWitness bool
}{
	Probe:      {trust.None, true},
	Observe:    {trust.Read, true},
	Read:       {trust.Read, false},
	Write:      {trust.Write, false},
	Backup:     {trust.Admin, false},
	Administer: {trust.Admin, false},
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
	ErrNoToken      = deny(model.ErrUnauthorized, "this API needs a bearer token")
	ErrUnknownToken = deny(model.ErrUnauthorized, "the token is not one of this node's")
	ErrWitness      = fmt.Errorf("%w: this node is a witness, which holds no data; use a data node", model.ErrUnavailable)
)

// Anonymous reports whether the node asks for no token, and so lets anyone do anything.
func (c *Caller) Anonymous() bool { return c.service.config.Tokens == nil }

func (c *Caller) lookUpAccess() {
	switch {
	case c.Anonymous():
		c.access = trust.Admin
	case c.credentials.HasToken:
		c.access = c.service.config.Tokens.Access(c.credentials.Token)
	}
}

// Admit returns an error unless the caller may ask this node for the operation.
func (c *Caller) Admit(operation Operation) error {
	switch needed := operation.Access(); {
	case c.host:
		// The backend refuses for a witness: once for a batch, not for each write in it.
		return nil
	case c.access >= needed:
	case !c.credentials.HasToken:
		return ErrNoToken
	case c.access == trust.None:
		return ErrUnknownToken
	default:
		return deny(model.ErrForbidden, "this needs %s access, and the token gives %s access", needed, c.access)
	}
	if !operation.OnWitness() && c.Route().Witness {
		return ErrWitness
	}
	return nil
}
