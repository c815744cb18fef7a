package trust

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// Tokens say what the bearer tokens and client certificates of an API allow. They are
// safe for concurrent use.
type Tokens struct{ source *source[grants] }

// Listing is one line of a token file.
type Listing struct {
	Access string
	// It has either a Token or a certificate's CommonName.
	Token, CommonName string
	Name              string
	Trees             []string
}

type grants struct {
	// byToken is keyed by digest, so a lookup's duration says nothing of any token.
	byToken      map[[sha256.Size]byte]*Grant
	byCommonName map[string]*Grant
	// hasAuthority is set if a certificate could be checked.
	hasAuthority bool
}

func newGrants(hasAuthority bool) *grants {
	return &grants{map[[sha256.Size]byte]*Grant{}, map[string]*Grant{}, hasAuthority}
}

// TokensFromFile follows a file that has a listing on each line.
func TokensFromFile(path string, hasAuthority bool, files *Files) (*Tokens, error) {
	source, err := follow("token file", []string{path}, files, func(contents [][]byte) (*grants, error) {
		granted := newGrants(hasAuthority)
		for number, line := range lines(contents[0]) {
			listing, err := parseListing(strings.Fields(line))
			if err == nil {
				err = granted.add(listing, fmt.Sprint("line ", number))
			}
			if err != nil {
				return nil, fmt.Errorf("token file %q, line %d: %w", path, number, err)
			}
		}
		if len(granted.byToken)+len(granted.byCommonName) == 0 {
			return nil, fmt.Errorf(`token file %q holds no token: add a line with "admin", a space, and what "heliograph secret" prints`, path)
		}
		return granted, nil
	})
	if err != nil {
		return nil, err
	}
	return &Tokens{source}, nil
}

func isField(word string) bool {
	return strings.HasPrefix(word, "name=") || strings.HasPrefix(word, "trees=")
}

func parseListing(words []string) (Listing, error) {
	if len(words) < 2 {
		return Listing{}, errors.New(`want "read", "write", "admin" or "backup", a space, and a token`)
	}
	listing, fields := Listing{Access: words[0], Token: words[1]}, words[2:]
	if isField(listing.Token) {
		return listing, errors.New("the token is missing: it comes before name= and trees=")
	}
	if listing.Token == "cert" && len(fields) > 0 {
		if isField(fields[0]) {
			return listing, errors.New(`"cert" must be followed by the certificate's common name`)
		}
		listing.Token, listing.CommonName, fields = "", fields[0], fields[1:]
	}
	for i, field := range fields {
		switch key, value, _ := strings.Cut(field, "="); {
		case key == "name" && value != "" && listing.Name == "":
			listing.Name = value
		case key == "trees" && value != "" && listing.Trees == nil:
			listing.Trees = strings.Split(value, ",")
		default:
			return listing, fmt.Errorf("word %d: want name=NAME or trees=GLOB,GLOB, each at most once and with no space", len(words)-len(fields)+i+1)
		}
	}
	return listing, nil
}

// TokensFrom returns tokens that never change.
func TokensFrom(listings []Listing, hasAuthority bool) (*Tokens, error) {
	if len(listings) == 0 {
		return nil, errors.New("no token was given")
	}
	granted := newGrants(hasAuthority)
	for _, listing := range listings {
		if err := granted.add(listing, "an unnamed "+listing.Access+" token"); err != nil {
			return nil, fmt.Errorf("tokens: %w", err)
		}
	}
	return &Tokens{fixed(granted)}, nil
}

// grant quotes nothing in its errors, since any word may be a token that is out of place.
func (l Listing) grant(place string) (*Grant, error) {
	access, err := parseAccess(l.Access)
	switch {
	case err != nil:
		return nil, err
	case l.Name != "" && model.ValidateName("", l.Name) != nil:
		return nil, errors.New("a name is 1 to 64 of A-Za-z0-9._-")
	case len(l.Trees) > 0 && access != Read && access != Write:
		return nil, errors.New(`only "read" and "write" can be held to some trees`)
	case model.ValidateGlobs(l.Trees) != nil:
		return nil, fmt.Errorf("the trees are up to %d names, or globs such as users-*, with only commas between them", model.MaxGlobs)
	}
	name := cmp.Or(l.Name, l.CommonName)
	grant := &Grant{Access: access, Trees: slices.Clone(l.Trees), Label: cmp.Or(name, place), Owner: name}
	if name == "" && grant.Confined() {
		grant.Owner = fmt.Sprintf("#%.8x", sha256.Sum256([]byte("owner "+l.Token)))
	}
	return grant, nil
}

func (g *grants) add(listing Listing, place string) error {
	grant, err := listing.grant(place)
	switch token := listing.Token; {
	case err != nil:
		return err
	case listing.CommonName != "" && token != "":
		return errors.New("give a token or a common name, not both")
	case listing.CommonName != "" && !g.hasAuthority:
		return errors.New("a certificate is listed, but no authority is trusted to sign it: give --tls-client-ca")
	case listing.CommonName != "":
		return enter(g.byCommonName, listing.CommonName, grant, "common name")
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("a token must be one or more printable ASCII characters, with no space")
	}
	return enter(g.byToken, sha256.Sum256([]byte(listing.Token)), grant, "token")
}

func enter[Key comparable](granted map[Key]*Grant, key Key, grant *Grant, what string) error {
	switch earlier := granted[key]; {
	case earlier == nil:
		granted[key] = grant
	case earlier.Access != grant.Access:
		return fmt.Errorf("the %s is already listed as %q", what, earlier.Access)
	case earlier.Owner != grant.Owner || !slices.Equal(earlier.Trees, grant.Trees):
		return fmt.Errorf("the %s is already listed with another name or other trees", what)
	}
	return nil
}

// ForToken returns nil if the token is not listed.
func (t *Tokens) ForToken(token string) *Grant {
	return t.source.current().byToken[sha256.Sum256([]byte(token))]
}

// ForCommonName returns nil if no certificate is listed under the name.
func (t *Tokens) ForCommonName(name string) *Grant { return t.source.current().byCommonName[name] }
