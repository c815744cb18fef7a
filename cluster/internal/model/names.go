package model

import (
	"fmt"
	"path"
	"strings"
)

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

// wildcards turns a glob into a name of the same length, to be checked as a tree's.
var wildcards = strings.NewReplacer("*", "x", "?", "x", "^", "x", "[", "x", "]", "x")

// ValidateGlobs checks a list of patterns for trees' names.
func ValidateGlobs(globs []string) error {
	if len(globs) > MaxGlobs {
		return fmt.Errorf("there are %d globs, and the limit is %d", len(globs), MaxGlobs)
	}
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil || ValidateTree(wildcards.Replace(glob)) != nil {
			return fmt.Errorf("%.*q is neither a tree's name nor a glob such as users-*", MaxTreeNameBytes+1, glob)
		}
	}
	return nil
}
