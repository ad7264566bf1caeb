package mesos

import (
	"context"
	"fmt"
	"strings"

	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"
	"golang.org/x/sync/errgroup"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// AgentCheck is what is wrong with the flags of a node's Mesos agent, with remedies.
type AgentCheck struct {
	Node string
	// Warnings are what a run would go on despite.
	Warnings []string
	// Err is set if a task that the node may get could not start there.
	Err error
}

// CheckAgents asks the Mesos agent of each of a survey's nodes for its flags.
func (d *Driver) CheckAgents(ctx context.Context, survey Survey, tasks []workload.Task) []AgentCheck {
	defer d.client.Close()
	checks := make([]AgentCheck, len(survey.Nodes))
	var agents errgroup.Group
	agents.SetLimit(agentsAtOnce)
	for i, node := range survey.Nodes {
		agents.Go(func() error {
			warnings, err := d.checkAgent(ctx, node, survey.endpoints[node.Name], tasks)
			checks[i] = AgentCheck{node.Name, warnings, err}
			return nil
		})
	}
	_ = agents.Wait() // Errors are in checks.
	return checks
}

func (d *Driver) checkAgent(ctx context.Context, node scheduler.NodeInfo, endpoint string, tasks []workload.Task) (warnings []string, err error) {
	answer, err := d.client.AskAgent(ctx, endpoint, calls.GetFlags())
	if err != nil {
		return []string{fmt.Sprintf("cannot check the flags of its Mesos agent at %s, where tasks' output is fetched too: %v", endpoint, err)}, nil
	}
	flags := map[string]string{}
	for _, flag := range answer.GetGetFlags().GetFlags() {
		flags[flag.Name] = strings.ToLower(flag.GetValue())
	}
	if flags["http_command_executor"] != "true" {
		warnings = append(warnings, "its Mesos agent loses the outcome of a task that ends while it restarts; start it with --http_command_executor")
	}
	if flags["switch_user"] == "false" {
		warnings = append(warnings, "its Mesos agent runs commands as its own user, not as mesos.user; start it without --no-switch_user")
	}
	for i := range tasks {
		task, containerizer, refusal := &tasks[i], "mesos", ""
		if d.usesDocker(task) {
			containerizer = "docker"
		}
		switch {
		case !mayGet(node, task):
		case !strings.Contains(flags["containerizers"], containerizer):
			refusal = noContainerizer
		case task.Image != "" && containerizer == "mesos" && !strings.Contains(flags["image_providers"], "docker"):
			refusal = noImageProvider
		}
		if refusal != "" {
			return warnings, fmt.Errorf("its Mesos agent cannot run %s; %s", task.Name, d.launchRemedy(task, refusal))
		}
	}
	return warnings, nil
}

// mayGet reports false for a task that could never be placed on a node.
func mayGet(node scheduler.NodeInfo, task *workload.Task) bool {
	return task.GPUs <= node.Total.GPUs.Float() && strings.HasPrefix(node.Host, task.Host) && (task.Class == "" || task.Class == node.Class)
}
