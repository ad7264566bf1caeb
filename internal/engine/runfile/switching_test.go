package runfile

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestSwitchingFile(t *testing.T) {
	got, err := ReadSwitching(write(t, "s.json", `{"max-min": {"taskDist": 0.5, "varCpuShare": 1}, "first-fit": {"taskDist": 0}}`))
	if wantEqual(t, got, map[string]float64{"max-min": 0.5}); err != nil {
		t.Error(err)
	}
	_, err = ReadSwitching(write(t, "s.json", "{\n\"max-min\": {\"taskDist\": -1}}"))
	wantError(t, err, "s.json:2: max-min: taskdist: \"-1\" is negative")
	_, err = ReadSwitching(write(t, "s.json", "{\n\"maxmin\": {\"taskDist\": 1}}"))
	wantError(t, err, `s.json:2: unknown policy "maxmin"; did you mean "max-min"?`)
	_, err = ReadSwitching(write(t, "s.json", "{}"))
	wantError(t, err, "no policy has a taskDist")

	got, err = ReadSwitching(testenv.Shared(t, "data/elektron/schedPolConfig.json"))
	if wantEqual(t, got, map[string]float64{"max-min": 0.416, "max-greedymins": 6.667, "bin-packing": 10}); err != nil {
		t.Error(err)
	}
}
