// Package output picks what to show users of a task's output.
package output

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Window is how many bytes at the end of the output [LastLines] looks at.
const Window = 64 << 10

const (
	maxLines      = 5
	maxLineLength = 200
)

// LastLines returns the last few lines that are not blank, shortened, and with
// nothing in them that would steer a terminal.
func LastLines(text []byte) (lines []string) {
	for _, line := range slices.Backward(strings.Split(string(text[max(0, len(text)-Window):]), "\n")) {
		line = strings.TrimSpace(strings.Map(printable, line))
		if line != "" && len(lines) < maxLines {
			lines = append(lines, fmt.Sprintf("%.*s", maxLineLength, line))
		}
	}
	slices.Reverse(lines)
	return lines
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
