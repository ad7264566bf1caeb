package mesostest

import (
	"strconv"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// httpExecutorLifetime is how long an executor under --http_command_executor waits
// for its last update to be acknowledged.
const httpExecutorLifetime = time.Minute

// awaitAgent is the executor of a task that has ended while its agent is down. It
// exits in time and takes the outcome with it, so the agent finds only that it is gone.
func (t *task) awaitAgent() {
	lifetime := httpExecutorLifetime
	if t.node.setup.DriverExecutor {
		lifetime = executorLifetime
	}
	t.next = t.node.master.after(lifetime, func() {
		if t.node.dead && len(t.pending) > 0 {
			last := &t.pending[len(t.pending)-1]
			last.State, last.Source = mesos.TASK_FAILED.Enum(), mesos.SOURCE_AGENT.Enum()
			last.Reason, last.Message = mesos.REASON_EXECUTOR_TERMINATED.Enum(), new("Executor terminated")
		}
	})
}

// refuseContainer returns how the agent fails a container that it cannot start.
func (n *TestNode) refuseContainer(c *mesos.ContainerInfo) (b Behaviour, refused bool) {
	b = Behaviour{Refused: true, State: mesos.TASK_FAILED, Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED}
	switch docker := c.GetDocker() != nil; {
	case docker && n.setup.NoImages:
		b.Reason, b.Message = mesos.REASON_EXECUTOR_TERMINATED, "Abnormal executor termination: unknown container"
	case docker && n.setup.Docker26:
		b.Message = "Failed to launch container: Unable to create image: Unable to find 'ContainerConfig.Entrypoint'"
	case c.GetMesos().GetImage() != nil && n.setup.NoImages:
		b.Message = "Failed to launch container: Unsupported container image type: DOCKER"
	}
	return b, b.Message != ""
}

func (n *TestNode) flags() []mesos.Flag {
	flags := []mesos.Flag{
		{Name: "http_command_executor", Value: new(strconv.FormatBool(!n.setup.DriverExecutor))},
		{Name: "switch_user", Value: new("true")},
	}
	if n.setup.NoImages {
		return append(flags, mesos.Flag{Name: "containerizers", Value: new("mesos")})
	}
	return append(flags, mesos.Flag{Name: "containerizers", Value: new("docker,mesos")}, mesos.Flag{Name: "image_providers", Value: new("docker")})
}
