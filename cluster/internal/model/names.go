package model

import "fmt"

// maxNameBytes is the longest name of a node or a site.
const maxNameBytes = 64

// ValidateTree checks a tree's name.
func ValidateTree(name string) error {
	if !isName(name, MaxTreeNameBytes) {
		return fmt.Errorf("%w: a tree's name is 1 to %d of A-Za-z0-9._-", ErrInvalid, MaxTreeNameBytes)
	}
	return nil
}

// ValidateName checks the name of a node or a site. The error begins with what.
func ValidateName(what, name string) error {
	if !isName(name, maxNameBytes) {
		return fmt.Errorf("%s %q must be 1 to %d of A-Za-z0-9._-", what, name, maxNameBytes)
	}
	return nil
}

func isName(name string, maxBytes int) bool {
	for i := range len(name) {
		c := name[i]
		if letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'; !letter && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-' {
			return false
		}
	}
	return name != "" && len(name) <= maxBytes
}
