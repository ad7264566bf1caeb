package mesos

import (
	"slices"
	"strings"
	"testing"
)

func TestLastLines(t *testing.T) {
	const executor = "I1225 12:40:01.123456 26607 executor.cpp:1038] Command exited with status 3 (pid: 26620)\n"
	for text, want := range map[string][]string{
		"":                           nil,
		executor:                     nil,
		"1\n2\n3\n\n4\n5\n6":         {"2", "3", "4", "5", "6"},
		"no such file\n" + executor:  {"no such file"},
		"\x1b[2Jwiped\r\n":           {"[2Jwiped"},
		strings.Repeat("é", 100_000): {strings.Repeat("é", tailLineLength)},
	} {
		if got := lastLines([]byte(text)); !slices.Equal(got, want) {
			t.Errorf("%.40q ends in %q, want %q", text, got, want)
		}
	}
}
