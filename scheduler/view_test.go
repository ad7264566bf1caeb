package scheduler_test

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	s "github.com/rheostat-sched/rheostat/scheduler"
)

// careless is a policy and a capper that calls every method of its views with nil for one
// task, node or kind, and with nonsense for the numbers.
type careless struct {
	t     *testing.T
	calls map[string]bool
}

func (careless) Reactive() bool { return false }

func (c careless) Place(v s.View) {
	c.callAll(reflect.ValueOf(&v).Elem(), reflect.ValueOf(v.Nodes()[0]), reflect.ValueOf(v.Kinds()[0]), reflect.ValueOf(v.First(s.Oldest)))
}

func (c careless) Cap(v s.PowerView) {
	c.callAll(reflect.ValueOf(&v).Elem(), reflect.ValueOf(v.Nodes()[0]))
	for name := range v.Power(nil).Limits {
		c.t.Errorf("no node is under the budget %q", name)
	}
}

func (c careless) callAll(view reflect.Value, sound ...reflect.Value) {
	for i := range view.NumMethod() {
		method := view.Type().Method(i)
		for missing := range method.Type.NumIn() {
			if kind := method.Type.In(missing).Kind(); kind != reflect.Pointer && missing > 0 {
				continue
			}
			args := make([]reflect.Value, method.Type.NumIn())
			for j := range args {
				args[j] = reflect.New(method.Type.In(j)).Elem()
				switch at := slices.IndexFunc(sound, func(v reflect.Value) bool { return v.Type() == args[j].Type() }); {
				case at >= 0 && j != missing:
					args[j] = sound[at]
				case args[j].CanInt():
					args[j].SetInt(-7)
				case args[j].CanFloat():
					args[j].SetFloat(math.NaN())
				}
			}
			c.calls[method.Name] = true
			for _, result := range view.Method(i).Call(args) {
				if args[missing].Kind() == reflect.Pointer && (result.Kind() == reflect.Pointer || result.Kind() == reflect.Bool) && !result.IsZero() || result.Interface() == s.Fits {
					c.t.Errorf("%s, with nil for argument %d, returns %v", method.Name, missing+1, result)
				}
			}
		}
	}
}

func TestNilFitsNothingAndBreaksNothing(t *testing.T) {
	for _, nodes := range []int{1, 2} {
		c := careless{t, map[string]bool{}}
		rig := coretest.New(t, s.Config{Policy: c, Capper: c, Budgets: []s.Budget{{Steps: []s.BudgetStep{{Watts: 900}}}}}, node("a", 4, 100), node("b", 4, 100))
		job := task("a", 1, 10, 1)
		job.Nodes = nodes
		rig.Add(job)
		if rig.Round(); rig.Counts().Waiting != nodes || len(rig.Records(s.KindCapOrder)) > 0 || !(rig.Orders.Wake > rig.Now) {
			t.Errorf("got %+v and %+v, want nothing to happen", rig.Counts(), *rig.Orders)
		}
		if !c.calls["Launch"] || !c.calls["Cap"] {
			t.Errorf("only %v were called", c.calls)
		}
	}
}
