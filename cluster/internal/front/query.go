package front

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Query is a request's parameters, each known to its route and given once.
type Query struct{ url.Values }

// parseQuery refuses what it does not know: a misspelt ?ttl=, if ignored,
// would keep a key for good.
func parseQuery(raw string, known []string) (Query, error) {
	if raw == "" {
		return Query{}, nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return Query{}, Invalid("the query is not properly percent-encoded")
	}
	for name, given := range values {
		switch {
		case len(known) == 0:
			return Query{}, Invalid("unknown query parameter %.40q; this route takes none", name)
		case !slices.Contains(known, name):
			return Query{}, Invalid("unknown query parameter %.40q; this route takes %s", name, strings.Join(known, ", "))
		case len(given) > 1:
			return Query{}, Invalid("the query parameter %q is given more than once", name)
		}
	}
	return Query{values}, nil
}

// Flag returns false for an absent parameter.
func (q Query) Flag(name string) (bool, error) {
	if !q.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(q.Get(name))
	if err != nil {
		return false, Invalid("%s is true or false, not %.40q", name, q.Get(name))
	}
	return value, nil
}

// Count returns a number from 1 to most, or 0 for a parameter that is absent or empty.
func (q Query) Count(name string, most int) (int, error) {
	text := q.Get(name)
	if text == "" {
		return 0, nil
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 || value > most {
		return 0, Invalid("%s is a number from 1 to %d, not %.40q", name, most, text)
	}
	return value, nil
}
