package mesos

import (
	"os/user"
	"slices"
	"strings"
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

const image = "localhost/none"

func TestDockerRunsAsTheUser(t *testing.T) {
	me, err := user.Current()
	must(t, err)
	for name, want := range map[string]string{"": me.Uid + ":" + me.Gid, "root": "0:0", "only-in-the-image": "only-in-the-image"} {
		d, err := New("127.0.0.1:5050", configs.Mesos{User: name}, Options{})
		must(t, err)
		task := d.taskInfo(scheduler.Launch{Task: &workload.Task{Image: image}}, api.AgentID{}, nil)
		docker := task.Container.GetDocker()
		if docker.GetImage() != image || docker.GetNetwork() != api.ContainerInfo_DockerInfo_BRIDGE || task.Command.GetShell() ||
			!slices.Equal(docker.Parameters, []api.Parameter{{Key: "user", Value: want}}) {
			t.Errorf("as %q: %v", name, task)
		}
	}
}

func TestThePartsOfAJobAreOnTheirHostsNetworks(t *testing.T) {
	c := (&Driver{}).container(&workload.Task{Image: image, Nodes: 2})
	if c.GetDocker().GetNetwork() != api.ContainerInfo_DockerInfo_HOST {
		t.Errorf("got %v", c)
	}
}

func TestTheMesosContainerizerIsUsedWhenAskedForAndForGPUs(t *testing.T) {
	for containerizer, task := range map[string]workload.Task{"mesos": {Image: image}, "docker": {Image: image, GPUs: 1}} {
		d := Driver{settings: configs.Mesos{Containerizer: containerizer}}
		if c := d.container(&task); c.GetType() != api.ContainerInfo_MESOS || c.GetMesos().GetImage().GetDocker().GetName() != image {
			t.Errorf("under %s: %v", containerizer, c)
		}
		if c := d.container(&workload.Task{GPUs: 1}); c != nil {
			t.Errorf("without an image: %v", c)
		}
	}
}

func (r *rig) failImage(node string) (message string) {
	launch := r.plan(node, "true", amount(1, 64, 0))
	launch.Task.Image = image
	r.send(launch)
	return r.expect(launch, scheduler.Failed).Message
}

func TestAnAgentThatRunsNoImagesIsExplained(t *testing.T) {
	mesostest.Each(t, mesostest.Options{Agents: []mesostest.Agent{{NoImages: true}}}, func(t *testing.T, c mesostest.Cluster) {
		for containerizer, remedy := range map[string]string{"docker": "--containerizers", "mesos": "--image_providers"} {
			settings := testSettings()
			settings.Containerizer = containerizer
			r := newRig(t, c.Addr(), settings, Options{})
			survey, err := r.Probe(t.Context())
			must(t, err)
			checks := r.CheckAgents(t.Context(), survey, []workload.Task{{Name: "plain"}, {Name: "boxed", Image: image}})
			wantError(t, checks[0].Err, "cannot run boxed", remedy)

			r.given.ID = containerizer
			if message := r.start().failImage(c.Node(0).Host()); !strings.Contains(message, remedy) {
				t.Errorf("under %s it failed with %q", containerizer, message)
			}
			r.leaveCluster(false)
		}
	})
}

func TestDocker26IsExplained(t *testing.T) {
	m := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{{Docker26: true}}})
	message := join(t, m.Addr()).failImage(m.Node(0).Host())
	if !strings.Contains(message, "Docker 26") || strings.Contains(message, "--containerizers") {
		t.Errorf("failed with %q", message)
	}
}

func TestAnUnknownCauseGetsNoRemedy(t *testing.T) {
	const cause = "Failed to launch container: Failed to run 'docker pull': manifest unknown"
	options := nodes(1)
	options.Behave = func(*api.TaskInfo) mesostest.Behaviour {
		return mesostest.Behaviour{Refused: true, State: api.TASK_FAILED, Reason: api.REASON_CONTAINER_LAUNCH_FAILED, Message: cause}
	}
	m := mesostest.Start(t, options)
	if message := join(t, m.Addr()).failImage(m.Node(0).Host()); message != cause {
		t.Errorf("failed with %q", message)
	}
}
