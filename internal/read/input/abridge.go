package input

import "strings"

// Abridge lists the first few of some names, for a message.
func Abridge(names []string) string {
	const shown = 8
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
