package oneway

import (
	"path"
	"strings"
)

// alphabet is what the names of trees are made of.
const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

func matches(glob, name string) bool {
	ok, _ := path.Match(glob, name) // A bad glob is refused when it is given.
	return ok
}

func isName(glob string) bool { return !strings.ContainsAny(glob, "*?[") }

// includes reports whether it is plain that every name that fits narrow fits wide.
func includes(wide, narrow string) bool {
	onlyStars := wide == "*" || (!strings.ContainsAny(wide, "?[") && !strings.Contains(narrow, "["))
	return wide == narrow || ((isName(narrow) || onlyStars) && matches(wide, narrow))
}

// partsOf splits a glob into stars, and parts that each stand for one character.
func partsOf(glob string) (parts []string) {
	for glob != "" {
		size := 1
		if glob[0] == '[' {
			size = max(1, strings.IndexByte(glob, ']')+1)
		}
		parts, glob = append(parts, glob[:size]), glob[size:]
	}
	return parts
}

func shareCharacter(a, b string) bool {
	if isName(a) && isName(b) {
		return a == b
	}
	return strings.ContainsFunc(alphabet, func(c rune) bool { return matches(a, string(c)) && matches(b, string(c)) })
}

// overlap reports whether some name fits two globs.
func overlap(first, second string) bool {
	if isName(first) || isName(second) {
		return (isName(first) && matches(second, first)) || (isName(second) && matches(first, second))
	}
	a, b := partsOf(first), partsOf(second)
	tried := make([]bool, (len(a)+1)*(len(b)+1))
	var from func(i, j int) bool
	from = func(i, j int) bool {
		if tried[i*(len(b)+1)+j] {
			return false
		}
		tried[i*(len(b)+1)+j] = true
		switch inA, inB := i < len(a), j < len(b); {
		case (inA && a[i] == "*") || (inB && b[j] == "*"):
			// A star ends, or takes what the other glob has next.
			return (inA && from(i+1, j)) || (inB && from(i, j+1))
		case inA && inB:
			return shareCharacter(a[i], b[j]) && from(i+1, j+1)
		default:
			return !inA && !inB
		}
	}
	return from(0, 0)
}
