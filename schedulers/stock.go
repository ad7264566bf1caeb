package schedulers

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// maxShapes is the most shapes that a queue is sorted into. Tasks that are more
	// varied fill a node's gaps by themselves.
	maxShapes = 12
	// lookCredit is how many waiting entries each round or launch pays to look at,
	// so that the cost of a placement does not grow with the queue.
	lookCredit = 32
	// variedPause is how many more of those pass before a varied queue is tried again.
	variedPause = 32
)

// shape is the waiting tasks that have one name and size.
type shape struct {
	// tasks are in order, the longest first. left counts their instances.
	tasks []*scheduler.Task
	left  int
	// share is how much of the cluster an instance would take if only its like were
	// left, gaps included, and worth what that makes it worth.
	share, worth float64
	// length is how long the first task takes on an average kind of node.
	length units.Seconds
	// price corrects its worth, by what a [plan] has found.
	price float64
	// tried is set once one of them has been launched.
	tried bool
}

func alike(a, b *workload.Task) bool {
	return a.CPU == b.CPU && a.RAM == b.RAM && a.GPUs == b.GPUs && a.Priority == b.Priority &&
		a.Name == b.Name && a.Class == b.Class && a.Host == b.Host
}

// stock is the queue sorted into shapes. It has none while the queue is too varied.
type stock struct {
	shapes []shape
	// edits is [scheduler.View.Edits] when the queue was last sorted, which cost
	// so much credit.
	edits        uint64
	cost, credit int
}

// update drops what no longer waits, and sorts the queue again if that is due.
func (s *stock) update(v scheduler.View) {
	for i := range s.shapes {
		for shape := &s.shapes[i]; len(shape.tasks) > 0 && shape.tasks[0].Left() == 0; {
			shape.tasks = shape.tasks[1:]
		}
	}
	s.shapes = slices.DeleteFunc(s.shapes, func(shape shape) bool { return len(shape.tasks) == 0 })
	if s.credit += lookCredit; s.credit >= s.cost && (len(s.shapes) == 0 || s.edits != v.Edits()) {
		s.sort(v)
	}
}

func (s *stock) sort(v scheduler.View) {
	var buffer [maxShapes]shape
	shapes := buffer[:0]
	s.edits, s.cost, s.credit = v.Edits(), 0, 0
	for t := range v.Waiting() {
		i := shapeOf(shapes, t)
		if s.cost++; i < 0 && len(shapes) == maxShapes {
			s.shapes, s.cost = nil, s.cost+variedPause*lookCredit
			return
		} else if i < 0 {
			i, shapes = len(shapes), append(shapes, shape{price: 1})
			if old := shapeOf(s.shapes, t); old >= 0 {
				shapes[i].price, shapes[i].tried = s.shapes[old].price, s.shapes[old].tried
			}
		}
		shapes[i].tasks, shapes[i].left = append(shapes[i].tasks, t), shapes[i].left+t.Left()
	}
	for _, shape := range shapes {
		slices.SortFunc(shape.tasks, func(a, b *scheduler.Task) int {
			if a.Before(b, scheduler.Longest) {
				return -1
			}
			return 1
		})
	}
	s.shapes = append(s.shapes[:0], shapes...)
}

// shapeOf returns the index of a task's shape, or -1.
func shapeOf(shapes []shape, t *scheduler.Task) int {
	for i := range shapes {
		if alike(shapes[i].tasks[0].Spec(), t.Spec()) {
			return i
		}
	}
	return -1
}

// launched notes that an instance has left the queue.
func (s *stock) launched(t *scheduler.Task) {
	if i := shapeOf(s.shapes, t); i >= 0 {
		s.shapes[i].left, s.shapes[i].tried = max(s.shapes[i].left-1, 1), true
	}
}
