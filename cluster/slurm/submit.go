package slurm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// quotaPause is the wait for a user's quota of submitted jobs to have room.
const quotaPause = 5 * time.Second

// send hands the queue to Slurm, a few jobs a second, until ctx ends.
func (c *Cluster) send(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.queued:
		}
		for more := true; more; {
			began := time.Now()
			if more = c.sendNext(ctx); !wait.For(ctx, callGap-time.Since(began)) {
				return
			}
		}
	}
}

// sendNext reports false if the queue is empty.
func (c *Cluster) sendNext(ctx context.Context) bool {
	c.mu.Lock()
	if len(c.queue) == 0 || !c.connected.Load() {
		defer c.mu.Unlock()
		return len(c.queue) > 0
	}
	j := c.queue[0]
	c.queue, j.stage, c.submitting = c.queue[1:], sending, true
	c.mu.Unlock()

	err := j.writeScript(c.run)
	if err == nil && c.allocation != "" {
		err = c.startStep(j)
	} else if err == nil {
		err = c.submit(ctx, j)
	}
	overQuota := err != nil && strings.Contains(err.Error(), "MaxSubmit")

	c.mu.Lock()
	switch c.submitting = false; {
	case overQuota && j.withdrawn.state == "":
		c.enqueue(j) // It was refused for certain, so this is not a second submission.
	case err != nil || c.allocation == "":
		j.stage, j.refusal = sent, err
	}
	c.mu.Unlock()
	return !overQuota || wait.For(ctx, quotaPause)
}

func whole(amount units.Milli) int { return int(math.Ceil(amount.Float())) }

// options asks for a job's resources on its nodes.
func (c *Cluster) options(j *job) []string {
	first, nodes := &j.parts[0], make([]string, len(j.parts))
	for i, p := range j.parts {
		nodes[i] = p.Node
	}
	options := []string{
		"--job-name=" + j.key, "--nodelist=" + ctl.HostList(nodes), fmt.Sprint("--nodes=", len(nodes)), fmt.Sprint("--ntasks=", len(nodes)),
		"--ntasks-per-node=1", fmt.Sprint("--cpus-per-task=", max(whole(first.Take.CPU), 1)), "--chdir=" + c.workDir, "--export=ALL",
	}
	if !c.memoryUncounted.Load() {
		options = append(options, fmt.Sprintf("--mem=%dM", max(whole(first.Take.RAM), 1)))
	}
	if gpus := whole(first.Take.GPUs); gpus > 0 {
		options = append(options, fmt.Sprint("--gres=gpu:", gpus))
	}
	if limit := cmp.Or(first.Task.Timeout, c.settings.Time); limit > 0 {
		options = append(options, fmt.Sprint("--time=", int(math.Ceil(float64(limit)/60))))
	}
	return options
}

// submit calls sbatch once. After an error the job may or may not be in Slurm.
func (c *Cluster) submit(ctx context.Context, j *job) error {
	dir := j.parts[0].dir
	command := "/bin/sh " + quote(dir.path(scriptFile))
	if len(j.parts) > 1 {
		command = `srun --job-name=ranks --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" ` + command
	}
	options := append(c.options(j), "--no-requeue", "--output="+strings.ReplaceAll(dir.path(slurmLog), "%", "%%"), "--wrap=exec "+command)
	_, err := ctl.Run(ctx, "sbatch", append(options, c.charging()...)...)
	return err
}

// charging returns the options that say where jobs run and who pays.
func (c *Cluster) charging() (options []string) {
	for _, option := range []string{"--partition=" + c.settings.Partition, "--account=" + c.settings.Account, "--qos=" + c.settings.QOS} {
		if !strings.HasSuffix(option, "=") {
			options = append(options, option)
		}
	}
	return options
}

// startStep starts an srun that outlives this process. The job counts as being sent for
// as long as that runs.
func (c *Cluster) startStep(j *job) error {
	dir := j.parts[0].dir
	log, err := os.Create(dir.path(slurmLog))
	if err != nil {
		return err
	}
	defer log.Close()
	options := append(c.options(j), "--jobid="+c.allocation, "--exact", "--kill-on-bad-exit")
	if j.parts[0].Take.GPUs == 0 {
		options = append(options, "--gres=none") // A step takes all of its job's by default.
	}
	srun := exec.Command("srun", append(options, "/bin/sh", dir.path(scriptFile))...)
	srun.Env, srun.Stdout, srun.Stderr, srun.SysProcAttr = ctl.Env(), log, log, ctl.Detached()
	if err := srun.Start(); err != nil {
		return err
	}
	c.mu.Lock()
	j.srun = srun.Process
	c.mu.Unlock()
	go func() {
		err := srun.Wait()
		if err != nil {
			err = fmt.Errorf("srun: %w%s", err, dir.lastWords(slurmLog))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		j.stage, j.refusal = sent, err
	}()
	return nil
}

// unbegun is the verdict on a job that is not in Slurm and never began.
func (j *job) unbegun() verdict {
	switch refusal := j.refusal; {
	case refusal == nil:
		return verdict{state: scheduler.Lost, message: "it never began, and Slurm does not have it"}
	case ctl.Unanswered(refusal):
		return verdict{state: scheduler.Lost, message: refusal.Error()}
	default:
		return verdict{state: scheduler.Failed, message: refusal.Error()}
	}
}
