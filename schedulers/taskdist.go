package schedulers

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// kMeansRounds bounds the search for two clusters.
const kMeansRounds = 100

// point is a task as k-means sees it: its watts on each class, by class name.
type point struct {
	watts     []float64
	median    float64
	instances int
	cluster   int
}

// countLightAndHeavy splits a window's tasks in two by their watts, and counts
// the instances on each side. A count is 0 where there are no two sides.
func countLightAndHeavy(window []part) (light, heavy int) {
	points := make([]point, len(window))
	for i, p := range window {
		watts := []float64{float64(p.task.Weight())}
		if byClass := p.task.Spec().ClassToWatts; len(byClass) > 0 {
			watts = watts[:0]
			for _, class := range slices.Sorted(maps.Keys(byClass)) {
				watts = append(watts, float64(byClass[class]))
			}
		}
		if i > 0 && len(watts) != len(points[0].watts) {
			return 0, 0
		}
		sorted := slices.Sorted(slices.Values(watts))
		points[i] = point{watts, (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2, p.instances, -1}
	}
	if len(points) < 2 {
		return 0, 0
	}
	twoMeans(points)

	var instances [2]int
	var medians, members [2]float64
	for _, p := range points {
		instances[p.cluster] += p.instances
		medians[p.cluster] += p.median
		members[p.cluster]++
	}
	if medians[0]/members[0] > medians[1]/members[1] {
		return instances[1], instances[0]
	}
	return instances[0], instances[1]
}

// twoMeans is Lloyd's algorithm. It starts from two points that are far apart,
// instead of random ones, so that the same window always splits the same way.
func twoMeans(points []point) {
	farthestFrom := func(from []float64) []float64 {
		far := from
		for _, p := range points {
			if floats.Distance(p.watts, from, 2) > floats.Distance(far, from, 2) {
				far = p.watts
			}
		}
		return slices.Clone(far)
	}
	var centres [2][]float64
	centres[0] = farthestFrom(points[0].watts)
	centres[1] = farthestFrom(centres[0])

	for round, moved := 0, true; moved && round < kMeansRounds; round++ {
		moved = false
		for i := range points {
			p, nearest := &points[i], 0
			if floats.Distance(p.watts, centres[1], 2) < floats.Distance(p.watts, centres[0], 2) {
				nearest = 1
			}
			moved, p.cluster = moved || p.cluster != nearest, nearest
		}
		for cluster, centre := range centres {
			clear(centre)
			members := 0.0
			for _, p := range points {
				if p.cluster == cluster {
					floats.Add(centre, p.watts)
					members++
				}
			}
			if members == 0 {
				return
			}
			floats.Scale(1/members, centre)
		}
	}
}
