package mesos

import (
	"strings"

	api "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/workload"
)

// imageFlags let the Mesos containerizer run Docker images.
const imageFlags = "--image_providers=docker --isolation=filesystem/linux,docker/runtime"

// usesDocker reports whether the Docker containerizer runs a task. That one takes
// a task's GPUs and does not pass them to its container.
func (d *Driver) usesDocker(task *workload.Task) bool {
	return task.Image != "" && task.GPUs == 0 && d.settings.Containerizer != "mesos"
}

func (d *Driver) container(task *workload.Task) *api.ContainerInfo {
	switch {
	case d.usesDocker(task):
		network := api.ContainerInfo_DockerInfo_BRIDGE
		if task.Width() > 1 {
			network = api.ContainerInfo_DockerInfo_HOST // Its parts find each other by their hosts' names.
		}
		return &api.ContainerInfo{Type: api.ContainerInfo_DOCKER.Enum(), Docker: &api.ContainerInfo_DockerInfo{
			Image: task.Image, Network: &network,
			// Mesos does not pass the framework's user to Docker.
			Parameters: []api.Parameter{{Key: "user", Value: d.dockerUser}},
		}}
	case task.Image != "":
		return &api.ContainerInfo{
			Type:  api.ContainerInfo_MESOS.Enum(),
			Mesos: &api.ContainerInfo_MesosInfo{Image: &api.Image{Type: api.Image_DOCKER.Enum(), Docker: &api.Image_Docker{Name: task.Image}}},
		}
	}
	return nil
}

// launchRemedy says how to make a task's container start, if an agent's message shows
// why it did not. Otherwise it returns "".
func (d *Driver) launchRemedy(task *workload.Task, message string) string {
	switch docker := d.usesDocker(task); {
	case docker && strings.Contains(message, "'ContainerConfig."):
		return "Mesos's Docker containerizer does not work with Docker 26 or later; set mesos.containerizer to mesos, and start the Mesos agents with " + imageFlags
	// This is all that an agent says when none of its containerizers takes a task.
	case docker && strings.Contains(message, noContainerizer):
		return "the Mesos agent needs docker in its --containerizers, or set mesos.containerizer to mesos"
	case strings.Contains(message, noContainerizer):
		return "the Mesos agent needs mesos in its --containerizers"
	case strings.Contains(message, noImageProvider):
		return "start the Mesos agent with " + imageFlags
	}
	return ""
}

// The words in which an agent refuses a container.
const (
	noContainerizer = "unknown container"
	noImageProvider = "Unsupported container image type"
)
