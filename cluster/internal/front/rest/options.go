package rest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

func readOptions(r *front.Request) ([]kv.GetOption, error) {
	stale, err := r.Query.Flag("stale")
	if !stale {
		return nil, err
	}
	return []kv.GetOption{kv.Stale()}, nil
}

func hasHeaderConditions(r *front.Request) bool {
	return r.Header["If-Match"] != nil || r.Header["If-None-Match"] != nil
}

// unconditionalOptions is writeOptions for a write that takes no condition.
func unconditionalOptions(r *front.Request) ([]kv.WriteOption, error) {
	if hasHeaderConditions(r) {
		return nil, front.Invalid("only a write to one key of an lww or history tree takes If-Match or If-None-Match")
	}
	return writeOptions(r)
}

// keyOptions returns the options of a write to one key. Option is kv.PutOption or
// kv.DeleteOption, which conditions and write options both satisfy.
func keyOptions[Option any](r *front.Request) ([]Option, error) {
	conditions, err := headerConditions(r)
	if err != nil {
		return nil, err
	}
	settings, err := writeOptions(r)
	if err != nil {
		return nil, err
	}
	var options []Option
	for _, condition := range conditions {
		options = append(options, any(condition).(Option))
	}
	for _, setting := range settings {
		options = append(options, any(setting).(Option))
	}
	return options, nil
}

func writeOptions(r *front.Request) ([]kv.WriteOption, error) {
	var options []kv.WriteOption
	copies, err := r.Query.Count("min_copies", model.MaxCopies)
	if err != nil {
		return nil, err
	}
	if copies > 0 {
		options = append(options, kv.MinCopies(copies))
	}
	switch keys := r.Header.Values("Idempotency-Key"); len(keys) {
	case 0:
	case 1:
		options = append(options, kv.IdempotencyKey(idempotencyKey(r, keys[0])))
	default:
		return nil, front.Invalid("Idempotency-Key is given more than once")
	}
	return options, nil
}

// idempotencyKey takes the quotes off a header's key. Release 1 keeps them, and a retry
// must mean the same at each node of a site that it may be part of.
func idempotencyKey(r *front.Request, header string) string {
	if key, err := strconv.Unquote(header); err == nil && header[0] == '"' && r.Caller.Route().Level != messages.FirstLevel {
		return key
	}
	return header
}

func headerConditions(r *front.Request) ([]kv.Condition, error) {
	var conditions []kv.Condition
	switch tags := entityTags(r.Header.Values("If-Match")); {
	case len(tags) == 0:
	case len(tags) > 1:
		return nil, front.Invalid("a write's If-Match takes one ETag, or *")
	case tags[0] == "*":
		conditions = append(conditions, kv.IfPresent())
	default:
		version, err := kv.ParseVersion(strings.Trim(tags[0], `"`))
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, kv.IfVersion(version))
	}
	switch tags := entityTags(r.Header.Values("If-None-Match")); {
	case len(tags) == 0:
	case len(tags) == 1 && tags[0] == "*":
		conditions = append(conditions, kv.IfAbsent())
	default:
		return nil, front.Invalid("a write's If-None-Match takes only *")
	}
	return conditions, nil
}

// entityTags splits a header's lists. An empty header gives one empty tag, so that
// a script's unset variable does not make a write unconditional.
func entityTags(headers []string) []string {
	var tags []string
	for _, header := range headers {
		for tag := range strings.SplitSeq(header, ",") {
			// A proxy that compresses makes an ETag weak; it names the same version.
			tags = append(tags, strings.TrimPrefix(strings.TrimSpace(tag), "W/"))
		}
	}
	return tags
}

func anyMatches(headers []string, version kv.Version) bool {
	return slices.ContainsFunc(entityTags(headers), func(tag string) bool {
		return tag == "*" || strings.Trim(tag, `"`) == version.String()
	})
}

func setETag(w http.ResponseWriter, version kv.Version) {
	w.Header().Set("ETag", `"`+version.String()+`"`)
}
