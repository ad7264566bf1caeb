package schedulers

import (
	"math/rand/v2"

	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// A plan is made for at most so many nodes and waiting instances.
	maxPlanNodes, maxPlanTasks = 128, 4000
	// Effort is counted in rehearsed launches, of about a microsecond each. A run has
	// planCredit at the start and at most, and each real launch earns launchCredit.
	planCredit, launchCredit = 100_000, 100
	// A plan tries between so many sets of prices.
	fewestTrials, mostTrials = 10, 100
	// While lengths are off by more than exact, no steps are laid down, and prices
	// are judged by noisyTakes plays in which lengths miss by as much.
	exact, noisyTakes = 0.01, 3
)

// plan looks ahead to the end of the run, which is where greedy packing loses: one
// shape is left over, and runs alone. It finds the prices at which the packer ends
// soonest and, while tasks take as long as expected, which node takes what.
type plan struct {
	// steps has each node's next tasks, each standing for any of its shape.
	steps map[*scheduler.Node][]*scheduler.Task
	// current is set until the run departs from the steps, or the stock that they
	// were made for, which is known by edits, is replaced.
	current bool
	edits   uint64
	credit  int
	random  *rand.Rand
}

// step is a launch in a rehearsal.
type step struct {
	node *scheduler.Node
	task *scheduler.Task
}

func newPlan() plan {
	return plan{steps: map[*scheduler.Node][]*scheduler.Task{}, credit: planCredit, random: rand.New(rand.NewPCG(1, 1))}
}

// revise plans again if that is needed, possible and paid for.
func (p *plan) revise(v scheduler.View, pack *packer) {
	noise, takes := 0.0, 1
	if v.Surprise() > exact {
		noise, takes = min(2*v.Surprise(), 0.9), noisyTakes
	}
	if pack.edits != p.edits || noise > 0 {
		p.edits, p.current = pack.edits, false
		clear(p.steps)
	}
	tasks := plannable(v, pack)
	if p.current || tasks == 0 {
		return
	}
	// Each plan leaves credit for the next, which is nearer the end and knows more.
	effort := takes * (tasks + 8*len(v.Nodes()))
	trials := min(p.credit/3/effort, mostTrials)
	if trials < fewestTrials {
		return
	}
	b := newBargain(newRehearsal(v, pack.shapes, noise), takes)
	p.current, p.credit = true, p.credit-effort
	clear(p.steps)
	if !b.won.waits {
		return // with room for all, each task is free to take its cheapest node
	}
	b.haggle(trials, p.random)
	p.credit -= trials * effort
	for i := range pack.shapes {
		pack.shapes[i].price = b.best[i]
	}
	if noise == 0 {
		for _, s := range b.won.steps {
			p.steps[s.node] = append(p.steps[s.node], s.task)
		}
	}
}

// plannable returns the number of waiting instances, or 0 if no plan is made for them.
func plannable(v scheduler.View, pack *packer) (tasks int) {
	for _, s := range pack.shapes {
		if tasks += s.left; s.tasks[0].Spec().Priority != pack.shapes[0].tasks[0].Spec().Priority {
			return 0
		}
	}
	if pack.guessed || tasks > maxPlanTasks || len(v.Nodes()) > maxPlanNodes {
		return 0
	}
	return tasks
}

// next returns the task that is planned for a node, if it can start now.
func (p *plan) next(v scheduler.View, n *scheduler.Node, shapes []shape) *scheduler.Task {
	if steps := p.steps[n]; len(steps) > 0 {
		if i := shapeOf(shapes, steps[0]); i >= 0 && v.Check(shapes[i].tasks[0], n) == scheduler.Fits {
			return shapes[i].tasks[0]
		}
	}
	return nil
}

// launched notes a launch on a node, which was its next step or not.
func (p *plan) launched(n *scheduler.Node, planned bool) {
	p.credit = min(p.credit+launchCredit, planCredit)
	if planned {
		p.steps[n] = p.steps[n][1:]
	} else {
		delete(p.steps, n)
		p.current = false
	}
}
