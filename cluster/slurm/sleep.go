package slurm

import (
	"context"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// CheckSleep refuses a site that could not switch nodes off and on for this user.
func CheckSleep(ctx context.Context) error {
	switch config, err := ctl.Config(ctx); {
	case err != nil:
		return err
	case config["SuspendProgram"] == "" || config["ResumeProgram"] == "":
		return fault.Inputf("sleep: Slurm has no power saving; give slurm.conf a SuspendProgram, a ResumeProgram and a SuspendTime")
	case ctl.Rights(ctx, config) != ctl.Administrator:
		return fault.Inputf("sleep: switching nodes off takes AdminLevel=Admin in Slurm; leave the setting out")
	}
	return nil
}

// sleeper hands a site's idle nodes to Slurm's power saving, which wakes them for any job
// that needs them.
type sleeper struct {
	site      *Site
	idleSince map[string]time.Time
	failure   complaint
}

func (s *sleeper) look(ctx context.Context, members []*member, access scheduler.Access) {
	after := s.site.options.SleepAfter.Duration()
	if after == 0 {
		return
	}
	var due []string
	for _, m := range members {
		// Powering down would clear an operator's drain, and Slurm may be gathering nodes for a job.
		a := access.Nodes[m.Name]
		idle := (m.State == "idle" && !access.Waiting || m.State == "idle+reserved" && a.Closed) && !a.Promised
		if since, known := s.idleSince[m.Name]; !idle {
			delete(s.idleSince, m.Name)
		} else if !known || time.Since(since) >= after {
			if s.idleSince[m.Name] = time.Now(); known {
				due = append(due, m.Name)
			}
		}
	}
	if len(due) > 0 {
		err := s.site.change("put "+ctl.HostList(due)+" to sleep", func() error { return ctl.Power(ctx, due, false) })
		s.failure.note(&s.site.poller, err, "see 'rheostat doctor'")
	}
}
