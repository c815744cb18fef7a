package trust

import (
	"errors"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// Access is a kind of token.
type Access int

// The kinds. Each of the first four includes those before it.
const (
	None Access = iota
	Read
	Write
	Admin
	// Backup may only take backups.
	Backup
)

var accessWords = []string{None: "none", Read: "read", Write: "write", Admin: "admin", Backup: "backup"}

// String returns the kind as a token file spells it.
func (a Access) String() string { return accessWords[a] }

// Includes reports whether a token of this kind may do what needs another.
func (a Access) Includes(needed Access) bool {
	return needed == None || a == Admin || a == needed || (a == Write && needed == Read)
}

// parseAccess does not quote the text, which is a token whenever someone has swapped the two.
func parseAccess(word string) (Access, error) {
	if i := slices.Index(accessWords, word); i > int(None) {
		return Access(i), nil
	}
	return None, errors.New(`the level must be "read", "write", "admin" or "backup"`)
}

// Grant is what a token or a certificate allows. Nobody changes one.
type Grant struct {
	Access Access
	// Trees are globs. With none, every tree is covered.
	Trees []string
	// Label stands for the holder in the log: its name, or else where it is listed.
	Label string
	// Owner is whose the holder's leases are.
	Owner string
}

// Confined reports whether the holder sees only some trees.
func (g *Grant) Confined() bool { return len(g.Trees) > 0 }

// Covers reports whether the holder may see a tree.
func (g *Grant) Covers(tree string) bool { return !g.Confined() || messages.MatchesAny(g.Trees, tree) }
