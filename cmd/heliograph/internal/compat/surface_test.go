//go:build unix

package compat

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var (
	// listedCommand matches a row of the list of commands: its parent, its name and its alias.
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+ )?([a-z]+)(?: \((\w+)\))?  `)
	// listedFlag matches a flag's short and long names in a command's help, or its variable.
	listedFlag = regexp.MustCompile(`(?m)^  (?:(-\w), | {4})?(--[a-z][\w-]+)(?:=|  |$)|\((\$\w+)\)`)
)

func TestEveryCommandAndFlagRemains(t *testing.T) {
	begin(t)
	var commands []string
	for _, row := range listedCommand.FindAllStringSubmatch(release1.run(t, "--help"), -1) {
		commands = append(commands, row[1]+row[2])
		if row[3] != "" {
			commands = append(commands, row[1]+row[3])
		}
	}
	// A command that is gone fails to give its help.
	surfaceOf := func(r *release) map[string]bool {
		surface := map[string]bool{}
		for _, name := range commands {
			for _, match := range listedFlag.FindAllStringSubmatch(r.run(t, append(strings.Fields(name), "--help")...), -1) {
				for _, spelling := range match[1:] {
					surface[strings.TrimSpace(name+" "+spelling)] = true
				}
			}
		}
		return surface
	}
	wantKept(t, surfaceOf(release1), surfaceOf(current),
		"serve --min-dictionary-compress-size", "serve $HELIOGRAPH_DIR", "sets members -e", "link resolve --merge", "completion")
}

func TestEveryRouteRemains(t *testing.T) {
	begin(t)
	routesOf := func(r *release) map[string]bool {
		s := startSite(t, "east", r)
		var document struct {
			Paths map[string]map[string]yaml.Node
		}
		check(t, yaml.Unmarshal(s.fetch(s.Nodes[0], http.MethodGet, "/v1/openapi.yaml", ""), &document))
		routes := map[string]bool{}
		for path, methods := range document.Paths {
			delete(methods, "parameters")
			for method := range methods {
				routes[method+" "+path] = true
			}
		}
		return routes
	}
	wantKept(t, routesOf(release1), routesOf(current), "put /v1/trees/{tree}/keys/{key}", "get /v1/status")
}

// wantKept requires all that release 1 has to remain. The samples show that it was read rightly.
func wantKept(t *testing.T, old, now map[string]bool, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		if !old[sample] {
			t.Errorf("%q was not found in release 1", sample)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if !now[name] {
			t.Errorf("%q is gone", name)
		}
	}
	t.Logf("release 1 has %d, and this release %d", len(old), len(now))
}
