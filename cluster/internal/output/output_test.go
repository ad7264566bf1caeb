package output

import (
	"slices"
	"strings"
	"testing"
)

func TestLastLines(t *testing.T) {
	noise := func(line string) bool { return line == "noise" }
	for text, want := range map[string][]string{
		"":                           nil,
		"a\nnoise\n\n b\r\n":         {"a", "b"},
		"1\n2\n3\n4\n5\n6\nnoise":    {"2", "3", "4", "5", "6"},
		"\x1b]0;title\a":             {"]0;title"},
		strings.Repeat("ü", 200_000): {strings.Repeat("ü", maxLineLength)},
	} {
		if got := LastLines([]byte(text), noise); !slices.Equal(got, want) {
			t.Errorf("LastLines(%.30q) = %q, want %q", text, got, want)
		}
	}
}
