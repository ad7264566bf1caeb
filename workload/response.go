package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// ResponsePoint is a share of a task's draw, and how many times as long the task takes
// when it is left that.
type ResponsePoint [2]float64

// Slowdown reads a [Truth.Response] at a share: linear between points, and below the
// first growing as 1 ÷ share.
func Slowdown(response []ResponsePoint, share float64) float64 {
	share = min(share, 1)
	i := slices.IndexFunc(response, func(p ResponsePoint) bool { return p[0] >= share })
	high := response[i]
	if i == 0 {
		return high[1] * high[0] / share
	}
	low := response[i-1]
	return high[1] + (low[1]-high[1])*(high[0]-share)/(high[0]-low[0])
}

func setResponse(e *entry, node tree.Node) (err error) {
	if node, err = node.As(tree.List); err != nil || len(node.Items) == 0 {
		return err
	}
	points := make([]ResponsePoint, len(node.Items))
	for i, pair := range node.Items {
		if pair.Kind != tree.List || len(pair.Items) != 2 {
			return input.At(pair.Line, errors.New("expected pairs of a share and a slowdown, as in [[0.5, 1.4], [1, 1]]"))
		}
		for j, item := range pair.Items {
			if points[i][j], err = scalar(item, input.ParseNumber); err != nil {
				return err
			}
		}
		if share, slowdown := points[i][0], points[i][1]; share <= 0 || share > 1 || slowdown <= 0 || slowdown > 1e6 || share == 1 && slowdown != 1 {
			return input.At(pair.Line, fmt.Errorf("[%v, %v] is not a share up to 1 and a slowdown above 0, which is 1 at a share of 1", share, slowdown))
		}
	}
	points = append(points, ResponsePoint{1, 1})
	slices.SortFunc(points, func(a, b ResponsePoint) int { return cmp.Compare(a[0], b[0]) })
	e.Response = slices.Compact(points)
	for i, p := range e.Response[1:] {
		if p[0] == e.Response[i][0] {
			return fmt.Errorf("the share %v has two slowdowns; remove one", p[0])
		}
	}
	return nil
}
