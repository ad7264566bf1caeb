package local

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/internal/ambient"
	"github.com/rheostat-sched/rheostat/cluster/internal/output"
	"github.com/rheostat-sched/rheostat/workload"
)

// engine is the path of Docker's or Podman's client, which take much the same arguments.
type engine string

func (e engine) isDocker() bool { return filepath.Base(string(e)) == "docker" }

func engineEnv() []string {
	return ambient.ForTasks(visibleVariable, "DOCKER_", "CONTAINER_", "CONTAINERS_", "REGISTRY_AUTH_FILE", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK")
}

// findEngine returns the first engine that answers. The task is for the error.
func findEngine(task *workload.Task) (engine, error) {
	var faults []string
	for _, name := range []string{"docker", "podman"} {
		path, err := exec.LookPath(name)
		if err != nil {
			faults = append(faults, name+" is not installed")
		} else if fault := engine(path).probe(); fault != "" {
			faults = append(faults, fmt.Sprintf("'%s info' failed: %s", name, fault))
		} else {
			return engine(path), nil
		}
	}
	return "", fmt.Errorf("task %q has the image %q, but this machine has no container engine that works (%s); "+
		"install or start Docker or Podman, or remove the image to run the command directly", task.Name, task.Image, strings.Join(faults, "; "))
}

// probe says what is wrong with the engine, or nothing.
func (e engine) probe() string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, string(e), "info")
	cmd.Env, cmd.Stderr, cmd.WaitDelay = engineEnv(), &stderr, time.Second
	switch err := cmd.Run(); {
	case err == nil:
		return ""
	case ctx.Err() != nil:
		return "it did not answer"
	case stderr.Len() == 0:
		return err.Error()
	}
	return strings.Join(output.LastLines([]byte(stderr.String())), " ")
}

// run returns the command that runs a launch in a container, and ends with it.
// --init lets SIGTERM through to a shell, which as process 1 would ignore it.
func (e engine) run(name string, task *workload.Task, env, gpus []string) []string {
	command := []string{string(e), "run", "--rm", "--init", "--name=" + name}
	for _, variable := range env {
		command = append(command, "--env="+variable)
	}
	if !e.isDocker() {
		for _, gpu := range gpus {
			command = append(command, "--device=nvidia.com/gpu="+gpu)
		}
	} else if len(gpus) > 0 {
		// The value is a row of CSV, in which the list is one cell.
		command = append(command, `--gpus="device=`+strings.Join(gpus, ",")+`"`)
	}
	if task.Cmd == "" {
		return append(command, "--", task.Image)
	}
	return append(command, "--entrypoint=/bin/sh", "--", task.Image, "-c", cluster.Script(task))
}

func (e engine) remove(name string) []string { return []string{string(e), "rm", "--force", name} }

// engineCache remembers an engine that worked, and looks again while none has.
type engineCache struct {
	mu    sync.Mutex
	found engine
}

func (c *engineCache) get(task *workload.Task) (_ engine, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found == "" {
		c.found, err = findEngine(task)
	}
	return c.found, err
}
