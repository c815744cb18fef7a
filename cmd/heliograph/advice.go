package main

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// advised is an error whose next step is known where it arises.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

// explain returns the error's text, with a line on what to do next if there is one.
func explain(err error) string {
	if advice := adviceFor(err); advice != "" {
		return err.Error() + "\n" + advice
	}
	return err.Error()
}

func adviceFor(err error) string {
	if errors.Is(err, context.Canceled) {
		return "The command was interrupted."
	}
	if known, ok := errors.AsType[advised](err); ok {
		return known.advice
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "Give the certificate of the authority that signed the node's with --tls-ca."
	}
	switch {
	case errors.Is(err, kv.ErrUnknownOutcome):
		return "The change may have been made. Look before you repeat it, unless a repeat does no harm."
	case errors.Is(err, kv.ErrUnavailable):
		return `Check that the nodes run, and what "heliograph status" says. To wait longer, raise --timeout.`
	case errors.Is(err, kv.ErrUnauthorized):
		return "Give a token from the node's token file with HELIOGRAPH_TOKEN or --token, or a certificate with --tls-client-cert."
	case errors.Is(err, kv.ErrForbidden):
		return "The token's line in the node's token file says what it may do, and in which trees."
	case errors.Is(err, kv.ErrNoSuchMember):
		return `"heliograph member list" shows the names.`
	case errors.Is(err, kv.ErrLocked):
		return `"heliograph holder" shows who has it.`
	case errors.Is(err, kv.ErrNoSuchLink):
		return `"heliograph link list" shows the links.`
	case errors.Is(err, kv.ErrWrongMode):
		return `"heliograph trees --long" shows each tree's mode. Use that mode's commands, or another tree.`
	case errors.Is(err, kv.ErrReadOnly):
		return `Write at that site, or run "heliograph link reverse" there.`
	case errors.Is(err, kv.ErrDrained):
		return `Write to a linked site, or run "heliograph undrain".`
	case errors.Is(err, kv.ErrNeedsUpgrade):
		return `"heliograph status" shows the site's level, and the highest that each member supports.`
	case errors.Is(err, kv.ErrCompacted), errors.Is(err, kv.ErrFutureRevision):
		return `"heliograph history revisions" shows those that can be read.`
	case errors.Is(err, kv.ErrTrimmed):
		return "Start again with --initial in place of --resume-from. A larger --feed-size on the nodes keeps changes for longer."
	case errors.Is(err, kv.ErrNoSpace):
		return "Delete keys, or free some disk space on the site's nodes."
	case errors.Is(err, kv.ErrOverloaded):
		return "Try again when the site is less busy."
	}
	return ""
}
