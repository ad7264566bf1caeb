package power

import "github.com/rheostat-sched/rheostat/units"

// Stranded is the part of a cap above idle that a node's loads may not be able to use. Each
// part of a node keeps its lowest limit whatever it draws: the GPUs that they do not hold,
// and if they hold any, the processors.
func (n *Node) Stranded() units.Watts {
	var held units.Watts
	for i := 0; n.GPUFloor > 0 && i < len(n.loads); i++ {
		held += units.Watts(n.loads[i].GPUShare)
	}
	if held == 0 {
		return n.GPUFloor
	}
	return max(n.MinCap-n.Idle-held*n.GPUFloor, 0)
}
