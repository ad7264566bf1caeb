package ctl

import (
	"context"
	"os/user"
	"strings"
)

// Config returns the controller's settings.
func Config(ctx context.Context) (map[string]string, error) {
	text, err := Run(ctx, "scontrol", "show", "config")
	config := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, found := strings.Cut(line, " = "); found && strings.TrimSpace(value) != "(null)" {
			config[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return config, err
}

// Level is what a user may do.
type Level int

// The levels. An operator may make reservations, and an administrator also change nodes
// and jobs' accounts.
const (
	User Level = iota
	Operator
	Administrator
)

// Rights returns the level of this process's user.
func Rights(ctx context.Context, config map[string]string) Level {
	me, err := user.Current()
	if err != nil {
		return User
	}
	if me.Uid == "0" || strings.HasSuffix(config["SlurmUser"], "("+me.Uid+")") {
		return Administrator
	}
	level, _ := Run(ctx, "sacctmgr", "--noheader", "--parsable2", "show", "user", me.Username, "format=AdminLevel") // With no accounts there are no levels.
	return map[string]Level{"Operator": Operator, "Administrator": Administrator}[strings.TrimSpace(level)]
}
