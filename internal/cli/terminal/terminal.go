// Package terminal is what the commands have in common when they print.
package terminal

import (
	"encoding/json"
	"io"
	"strings"
	"unicode"
)

// Printable keeps a task's name or output from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PrintJSON prints a command's answer for --json.
func PrintJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
