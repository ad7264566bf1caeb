package exposition

import (
	"net/http/httptest"
	"testing"
)

func TestANameStaysInItsLabelAndAnUnknownIsLeftOut(t *testing.T) {
	var p Page
	p.Begin("task_joules_total", "counter", "Energy.")
	Add(&p, "task", "a\"} 1\nb\\", 12500000.5)
	Known(&p, "cap_watts", "The cap.", 0)
	answer := httptest.NewRecorder()
	p.Send(answer)
	const want = `# HELP rheostat_task_joules_total Energy.
# TYPE rheostat_task_joules_total counter
rheostat_task_joules_total{task="a\"} 1\nb\\"} 12500000.5
`
	if got := answer.Body.String(); got != want {
		t.Errorf("the page is\n%s", got)
	}
}
