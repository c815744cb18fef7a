package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// Access is what a token allows. Each level includes the lower ones.
type Access int

// The levels of access, in rising order.
const (
	None Access = iota
	Read
	Write
	Admin
)

// String returns the level as a token file spells it.
func (a Access) String() string {
	switch a {
	case Read:
		return "read"
	case Write:
		return "write"
	case Admin:
		return "admin"
	default:
		return "none"
	}
}

// parseAccess reads "read", "write" or "admin". Its error does not quote the
// text, which is a token whenever someone has swapped the two.
func parseAccess(level string) (Access, error) {
	for access := Read; access <= Admin; access++ {
		if level == access.String() {
			return access, nil
		}
	}
	return None, errors.New(`the level must be "read", "write" or "admin"`)
}

// Tokens are the bearer tokens of an API. They are safe for concurrent use.
type Tokens struct{ source *source[grants] }

// grants is keyed by digest, so a lookup's duration says nothing of any token.
type grants map[[sha256.Size]byte]Access

// TokensFromFile follows a file that has a level and a token on each line.
func TokensFromFile(path string, logger *slog.Logger) (*Tokens, error) {
	source, err := follow("token file", []string{path}, logger, func(contents [][]byte) (*grants, error) {
		granted := grants{}
		for number, line := range lines(contents[0]) {
			fields := strings.Fields(line)
			if len(fields) != 2 {
				return nil, fmt.Errorf(`token file %q, line %d: want "read", "write" or "admin", a space, and a token`, path, number)
			}
			if err := granted.add(fields[0], fields[1]); err != nil {
				return nil, fmt.Errorf("token file %q, line %d: %w", path, number, err)
			}
		}
		if len(granted) == 0 {
			return nil, fmt.Errorf(`token file %q holds no token: add a line with "admin", a space, and what "heliograph secret" prints`, path)
		}
		return &granted, nil
	})
	if err != nil {
		return nil, err
	}
	return &Tokens{source}, nil
}

// TokensFromMap returns tokens that never change, given the level of each.
func TokensFromMap(levels map[string]string) (*Tokens, error) {
	if len(levels) == 0 {
		return nil, errors.New("no token was given")
	}
	granted := grants{}
	for token, level := range levels {
		if err := granted.add(level, token); err != nil {
			return nil, fmt.Errorf("tokens: %w", err)
		}
	}
	return &Tokens{fixed(&granted)}, nil
}

func (g grants) add(level, token string) error {
	access, err := parseAccess(level)
	if err != nil {
		return err
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a token must be one or more printable ASCII characters, with no space")
	}
	digest := sha256.Sum256([]byte(token))
	if earlier, ok := g[digest]; ok && earlier != access {
		return fmt.Errorf("the token is already listed as %q", earlier)
	}
	g[digest] = access
	return nil
}

// Access returns what a token allows: None if it is not known.
func (t *Tokens) Access(token string) Access {
	return (*t.source.current())[sha256.Sum256([]byte(token))]
}
