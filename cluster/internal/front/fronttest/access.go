package fronttest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

// The tokens of [OpenGuarded] that may do each kind of thing. Those of ours cover the trees whose names
// begin so, and those of theirs the others'.
const (
	Anyone         = "none wrong " + AnyToken
	AnyToken       = "backup " + Readers
	Readers        = "theirs-read theirs-write " + OurReaders
	OurReaders     = "read ours-read " + OurWriters
	Writers        = "theirs-write " + OurWriters
	OurWriters     = "ours-write " + Unconfined
	Unconfined     = "write " + Admins
	Admins         = "admin"
	BackupOrAdmins = "backup " + Admins
)

// OpenGuarded starts a node with every kind of token.
func OpenGuarded(t *testing.T, config cluster.Config) API {
	for token := range strings.FieldsSeq(AnyToken) {
		grant := cluster.Grant{Token: token, Name: token, Access: cluster.Access(token)}
		if team, access, confined := strings.Cut(token, "-"); confined {
			grant.Name, grant.Access, grant.Trees = team, cluster.Access(access), []string{team + "*"}
		}
		config.Security.Grants = append(config.Security.Grants, grant)
	}
	return Open(t, config)
}

// As returns the header for one of those tokens.
func As(token string) string {
	if token == "none" {
		return "X-Token: none"
	}
	return "Authorization: Bearer " + token
}

// Allows makes a request with each kind of token, and requires that all but some are refused.
func (a API) Allows(tokens, line, body string) {
	a.T.Helper()
	for token := range strings.FieldsSeq(Anyone) {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(a.T.Context(), method, a.Base+path, strings.NewReader(body))
		if err != nil {
			a.T.Fatal(err)
		}
		name, value, _ := strings.Cut(As(token), ": ")
		request.Header.Set(name, value)
		// Only the head is read, since a watch has no end.
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			a.T.Fatal(err)
		}
		response.Body.Close()
		want := "403"
		if slices.Contains(strings.Fields(tokens), token) {
			want = "no refusal"
		} else if token == "none" || token == "wrong" {
			want = "401"
		}
		if got := fmt.Sprint(response.StatusCode); (got == "401" || got == "403" || want != "no refusal") && got != want {
			a.T.Errorf("%s with the token %s: got %s, want %s", line, token, got, want)
		}
	}
}
