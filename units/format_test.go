package units

import (
	"fmt"
	"testing"
)

func TestQuantitiesAreWrittenInOneUnit(t *testing.T) {
	for want, quantity := range map[string]fmt.Stringer{
		"0 s": Seconds(-0.001), "9.81 s": Seconds(9.812), "599 s": Seconds(599), "11.25 min": Seconds(675), "5.317 h": Seconds(19140),
		"340 d": Seconds(340 * 86400), "-3 h": Seconds(-10800), "250000 d": Seconds(250000 * 86400), "never": Never,
		"155.6 W": Watts(155.62), "9999 W": Watts(9999.2), "16.64 kW": Watts(16640), "21 MW": Watts(21e6),
		"150 J": Joules(150), "1324 kJ": Joules(1323800), "1.5 kWh": Joules(5.4e6), "11.84 MWh": Joules(4.2624e10),
	} {
		if got := quantity.String(); got != want {
			t.Errorf("%#v is written as %s, want %s", quantity, got, want)
		}
	}
}

func TestAColumnTakesTheUnitOfItsLargest(t *testing.T) {
	for _, c := range []struct {
		base            string
		largest, amount float64
		want            string
	}{{"s", 30 * 86400, 43200, "0.5 d"}, {"g", 969685, 1500, "1.5 kg"}, {"EUR", 1, 0.125, "0.125 EUR"}, {"", 20000, 12, "12"}} {
		if got := UnitFor(c.base, c.largest).Format(c.amount); got != c.want {
			t.Errorf("beside %v %s, %v is written as %q, want %q", c.largest, c.base, c.amount, got, c.want)
		}
	}
}
