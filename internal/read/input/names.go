package input

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer(" ", "_", "-", "_")

// Fold returns a key or column name in its standard spelling: "Idle Watts" and
// "idle-watts" are both "idle_watts".
func Fold(name string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// Unknown returns the error for a name that is not among the known ones of its
// kind, such as "key". It suggests the nearest, or lists them if none is near.
func Unknown(kind, name string, known []string) error {
	name = fmt.Sprintf("%.60s", name)
	if nearest := Nearest(name, known); nearest != "" {
		return fmt.Errorf("unknown %s %q; did you mean %q?", kind, name, nearest)
	}
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %q; there are none", kind, name)
	}
	return fmt.Errorf("unknown %s %q; use one of %s", kind, name, strings.Join(known, ", "))
}

// Nearest returns the known name that name is most likely a misspelling of, or "".
func Nearest(name string, known []string) string {
	nearest, least := "", len(name)/3+2
	for _, candidate := range known {
		a, b := Fold(name), Fold(candidate)
		distance := levenshtein.ComputeDistance(a, b)
		switch {
		case strings.HasSuffix(b, "."+a): // the right key, outside its section
			distance = 1
		case len(a) > 2 && len(b) > 2 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)):
			distance = min(distance, 2)
		}
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
