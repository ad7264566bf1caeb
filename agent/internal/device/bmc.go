package device

import "time"

// openBMC polls no faster than controllers measure, which is every few seconds.
func openBMC(c Config) *wallMeter {
	if c.BMC == nil {
		return nil
	}
	return &wallMeter{name: c.Protocol, read: c.BMC.Watts, period: 5 * time.Second, lag: 10 * time.Second}
}
