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

// Power has Slurm's power saving switch some nodes on, or off once they are idle.
func Power(ctx context.Context, nodes []string, on bool) error {
	state := "POWER_DOWN"
	if on {
		state = "POWER_UP"
	}
	_, err := Run(ctx, "scontrol", "update", "NodeName="+HostList(nodes), "State="+state)
	return err
}

// AdminComment is a job's. Job names that one alone, as 7_3 or 7+0 does: its raw id may
// also stand for its whole array.
type AdminComment struct{ Job, Text string }

// AdminComments returns those of some jobs by raw id, for the ones that the accounts have as ended.
func AdminComments(ctx context.Context, ids []string) (map[string]AdminComment, error) {
	comments := map[string]AdminComment{}
	err := accounts(ctx, []string{"JobIDRaw", "End", "JobID", "AdminComment"}, []string{"--allusers", "--jobs=" + strings.Join(ids, ",")}, func(f []string) {
		if !moment(f[1]).IsZero() {
			comments[f[0]] = AdminComment{f[2], f[3]}
		}
	})
	return comments, err
}

// SetAdminComment changes that of a job that has ended.
func SetAdminComment(ctx context.Context, comment AdminComment) error {
	_, err := Run(ctx, "sacctmgr", "--immediate", "modify", "job", "where", "JobID="+comment.Job, "set", "AdminComment="+comment.Text)
	return err
}
