package output

import (
	"slices"
	"strings"
	"testing"
)

func TestLastLines(t *testing.T) {
	for text, want := range map[string][]string{
		"":                           nil,
		"a\n\n b\r\n":                {"a", "b"},
		"1\n2\n3\n4\n5\n6":           {"2", "3", "4", "5", "6"},
		"\x1b]0;title\a":             {"]0;title"},
		strings.Repeat("ü", 200_000): {strings.Repeat("ü", maxLineLength)},
	} {
		if got := LastLines([]byte(text)); !slices.Equal(got, want) {
			t.Errorf("LastLines(%.30q) = %q, want %q", text, got, want)
		}
	}
}
