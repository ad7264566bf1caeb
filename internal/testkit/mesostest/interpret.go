package mesostest

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/units"
)

// Interpret gives a task the behaviour that its command would have on a real
// agent, so that one test suits both. It knows these commands, joined by ";":
// sleep SECONDS, echo TEXT, echo TEXT >&2, exit STATUS, false, and trap "" TERM.
// Any other succeeds at once.
func Interpret(info *mesos.TaskInfo) Behaviour {
	var b Behaviour
	status := "0"
	for command := range strings.SplitSeq(info.Command.GetValue(), ";") {
		name, argument, _ := strings.Cut(strings.TrimSpace(command), " ")
		status = "0"
		switch name {
		case "sleep":
			seconds, _ := strconv.ParseFloat(argument, 64)
			b.RunFor += units.Seconds(seconds).Duration()
		case "echo":
			if text, toStderr := strings.CutSuffix(argument, " >&2"); toStderr {
				b.Stderr += text + "\n"
			} else {
				b.Stdout += text + "\n"
			}
		case "trap":
			b.Linger = 3 * time.Second
		case "false":
			status = "1"
		case "exit":
			return b.exit(argument)
		}
	}
	return b.exit(status)
}

func (b Behaviour) exit(status string) Behaviour {
	if b.Message = fmt.Sprint("Command exited with status ", status); status != "0" {
		b.State = mesos.TASK_FAILED
	}
	return b
}
