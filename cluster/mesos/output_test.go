package mesos

import "testing"

func TestExecutorsLinesAreToldFromTheTasks(t *testing.T) {
	for line, want := range map[string]bool{
		"I1225 12:40:01.123456 26607 executor.cpp:1038] Command exited with status 3 (pid: 26620)": true,
		"I20261225 12:45:51.027634   780 exec.cpp:164] Version: 1.12.0":                            true,
		"E1225 12:40:01.123456 26607 fetcher.cpp:613] Failed to fetch":                             false,
		"I give up": false,
	} {
		if executorLine.MatchString(line) != want {
			t.Errorf("%q: want %v", line, want)
		}
	}
}
