package cluster

import "runtime/debug"

const modulePath = "github.com/heliograph-kv/heliograph"

// Version returns the release of Heliograph that this program was built with, or
// "devel" for a checkout.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Replace == nil && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
