package slurm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/internal/output"
)

// attemptDir is an attempt's output directory, which the nodes share with this machine.
// Slurm cannot say that a submission which went unanswered will never run, so the
// directory decides: the attempt makes beganFile, as a directory, before its command,
// and runs nothing if we have made it first, as a file. That also stops the second launch
// by a controller that has crashed and forgotten the first.
type attemptDir string

const (
	beganFile  = "began"
	statusFile = "status"
	// These two are in the directory of rank 0.
	scriptFile = "job.sh"
	slurmLog   = "slurm.log"
)

// wrapper runs the command $2 for the directory $1. It outlives the command by a second,
// so that the node's power agent can read the CPU time that it has reaped.
const wrapper = `mkdir "$1/` + beganFile + `" || exit 125
trap 'exit 143' TERM
/bin/sh -c -- "$2" </dev/null >"$1/stdout" 2>"$1/stderr"
status=$?
echo $status >"$1/` + statusFile + `"
sleep 1
exit $status`

func (d attemptDir) path(name string) string { return filepath.Join(string(d), name) }

// writeScript makes a job's directories, and the script that runs each part on its node.
func (j *job) writeScript(run cluster.Run) error {
	script := "case $SLURMD_NODENAME in\n"
	for _, p := range j.parts {
		if err := os.MkdirAll(string(p.dir), 0o777); err != nil {
			return err
		}
		script += quote(p.Node) + ")\n"
		env := run.Env(p.Launch)
		for _, name := range slices.Sorted(maps.Keys(env)) {
			script += "\texport " + name + "=" + quote(env[name]) + "\n"
		}
		script += fmt.Sprintf("\tset -- %s %s ;;\n", quote(string(p.dir)), quote(cluster.Script(p.Task)))
	}
	script += "*) exit 1 ;;\nesac\nexec /bin/sh -c " + quote(wrapper) + ` rheostat "$@"` + "\n"
	return os.WriteFile(j.parts[0].dir.path(scriptFile), []byte(script), 0o600)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// forestall keeps the attempt from beginning, and reports false if it has, or may yet.
func (d attemptDir) forestall() bool {
	_ = os.MkdirAll(string(d), 0o777) // The next call reports any error.
	file, err := os.OpenFile(d.path(beganFile), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return d.began().IsZero()
	}
	return err == nil && file.Close() == nil
}

// began returns when the attempt did, or the zero time.
func (d attemptDir) began() time.Time {
	if info, err := os.Stat(d.path(beganFile)); err == nil && info.IsDir() {
		return info.ModTime()
	}
	return time.Time{}
}

// exited returns the command's exit status and when it ended, or the zero time.
func (d attemptDir) exited() (status int, at time.Time) {
	text, _ := os.ReadFile(d.path(statusFile))
	status, badStatus := strconv.Atoi(strings.TrimSpace(string(text)))
	if info, err := os.Stat(d.path(statusFile)); err == nil && badStatus == nil {
		at = info.ModTime()
	}
	return status, at
}

// lastWords returns the end of one of the attempt's files, to follow a message.
func (d attemptDir) lastWords(name string) string {
	file, err := os.Open(d.path(name))
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-output.Window, io.SeekEnd) // A shorter file is read whole.
	text, _ := io.ReadAll(io.LimitReader(file, output.Window))
	if lines := output.LastLines(text); len(lines) > 0 {
		return ": " + strings.Join(lines, " | ")
	}
	return ""
}
