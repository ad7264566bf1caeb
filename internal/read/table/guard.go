package table

import "strings"

// Guard returns text for a CSV cell, with an apostrophe in front if a
// spreadsheet would take it for a formula. It is for text, not for numbers.
func Guard(text string) string {
	if formula(text) {
		return "'" + text
	}
	return text
}

// Unguard is the inverse of [Guard]. Other leading apostrophes stay.
func Unguard(cell string) string {
	if rest, ok := strings.CutPrefix(cell, "'"); ok && formula(rest) {
		return rest
	}
	return cell
}

// formula looks past apostrophes, so that text which has its own survives.
func formula(text string) bool {
	text = strings.TrimLeft(text, "' ")
	return text != "" && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}
