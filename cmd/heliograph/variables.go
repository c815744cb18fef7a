package main

import (
	"fmt"
	"iter"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const variablePrefix = "HELIOGRAPH_"

// injected matches what Kubernetes sets in a pod for each Service whose name begins with heliograph.
var injected = regexp.MustCompile(`^\w*_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)=|^\w*_PORT=(tcp|udp|sctp)://`)

// unknownVariables has a warning for each variable with the prefix that no command reads.
type unknownVariables []string

// ourVariables yields the name of each variable with the prefix, and whether someone meant it for a flag.
func ourVariables(yield func(name string, meant bool) bool) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, variablePrefix) && !yield(name, value != "" && name != fenceVariable && !injected.MatchString(variable)) {
			return
		}
	}
}

// hideUnmeantVariables keeps kong from taking them for flags. The programs that a command runs get them back.
func hideUnmeantVariables() (restore func()) {
	hidden := map[string]string{}
	for name, meant := range ourVariables {
		if !meant {
			hidden[name] = os.Getenv(name)
			_ = os.Unsetenv(name) // It fails only for a name that no variable has.
		}
	}
	return func() {
		for name, value := range hidden {
			_ = os.Setenv(name, value) // As above.
		}
	}
}

func findUnknownVariables(parser *kong.Kong) (warnings unknownVariables) {
	known := map[string]bool{}
	_ = kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error { // Nothing here fails.
		if flag, ok := node.(*kong.Flag); ok {
			for _, name := range flag.Envs {
				known[name] = true
			}
		}
		return next(nil)
	})
	for name, meant := range ourVariables {
		if meant && !known[name] {
			warnings = append(warnings, fmt.Sprintf("no command reads the variable %s, so it is ignored%s", printable(name), suggestion(name, maps.Keys(known))))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// suggestion offers the name that differs from a mistyped one only in case, punctuation or a last s.
func suggestion(mistyped string, names iter.Seq[string]) string {
	bare := func(name string) string {
		return strings.TrimSuffix(strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name)), "s")
	}
	for _, name := range slices.Sorted(names) {
		if name != mistyped && bare(name) == bare(mistyped) {
			return "; did you mean " + name + "?"
		}
	}
	return ""
}
