package gossip

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// member is a node at one address. A node that moves is for a while two members.
type member struct {
	id      uint64
	address string
}

// name is what memberlist calls the member. The address is escaped because Join
// gives "/" a meaning.
func (m member) name() string {
	return strconv.FormatUint(m.id, 16) + "@" + url.PathEscape(m.address)
}

func parseName(name string) (member, error) {
	hexID, escaped, found := strings.Cut(name, "@")
	id, idErr := strconv.ParseUint(hexID, 16, 64)
	address, addressErr := url.PathUnescape(escaped)
	if !found || idErr != nil || addressErr != nil {
		return member{}, fmt.Errorf("member name %q is not ID@ADDRESS", name)
	}
	return member{id, address}, nil
}
