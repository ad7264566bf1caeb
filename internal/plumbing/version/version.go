// Package version says what was built.
package version

import "runtime/debug"

// release is set by the linker in a packaged build.
var release string

// String returns the release, or else the module version that Go recorded, which
// names the commit.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}
