package httpapi

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// query is a request's parameters, each known to its route and given once.
type query struct{ url.Values }

// parseQuery refuses what it does not know: a misspelt ?ttl=, if ignored,
// would keep a key for good.
func parseQuery(raw string, known []string) (query, error) {
	if raw == "" {
		return query{}, nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, invalid("the query is not properly percent-encoded")
	}
	for name, given := range values {
		switch {
		case len(known) == 0:
			return query{}, invalid("unknown query parameter %.40q; this route takes none", name)
		case !slices.Contains(known, name):
			return query{}, invalid("unknown query parameter %.40q; this route takes %s", name, strings.Join(known, ", "))
		case len(given) > 1:
			return query{}, invalid("the query parameter %q is given more than once", name)
		}
	}
	return query{values}, nil
}

// flag returns false for an absent parameter.
func (q query) flag(name string) (bool, error) {
	if !q.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(q.Get(name))
	if err != nil {
		return false, invalid("%s is true or false, not %.40q", name, q.Get(name))
	}
	return value, nil
}

// count returns a number from 1 to most, or 0 for a parameter that is absent or empty.
func (q query) count(name string, most int) (int, error) {
	text := q.Get(name)
	if text == "" {
		return 0, nil
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 || value > most {
		return 0, invalid("%s is a number from 1 to %d, not %.40q", name, most, text)
	}
	return value, nil
}

func parseDuration(name, text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, invalid("%s is a duration with a unit, such as 500ms, 30s or 24h, not %.40q", name, text)
	}
	return duration, nil
}
