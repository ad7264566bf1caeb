package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/units"
)

// sacctBlanks are what sacct prints where it has no value.
var sacctBlanks = []string{"unknown", "none", "n/a", "(null)", "none assigned", "unlimited", "partition_limit", "invalid", "0?"}

// sacctRow reads a row's cells by Slurm's titles and in its spellings. What is not there
// is "" or 0, and the first cell that cannot be read is kept in err.
type sacctRow struct {
	table.Row
	columns []table.Column
	index   map[string]int
	err     error
}

func (r *sacctRow) cell(name string) string {
	if i, ok := r.index[name]; ok {
		return r.Cell(i)
	}
	return ""
}

func (r *sacctRow) text(name string) string {
	cell := r.cell(name)
	if slices.ContainsFunc(sacctBlanks, func(blank string) bool { return strings.EqualFold(blank, cell) }) {
		return ""
	}
	return cell
}

func (r *sacctRow) check(name string, err error) {
	if err == nil || r.err != nil {
		return
	}
	if r.err = input.About(r.columns[r.index[name]].Title, err); strings.HasSuffix(r.cell(name), "+") {
		r.err = fmt.Errorf("%s: sacct has cut %.40q short; export it with -P", r.columns[r.index[name]].Title, r.cell(name))
	}
}

// scaled reads a number that may end in K, M, G, T or P, which are powers of a base.
func (r *sacctRow) scaled(name, text string, base float64) float64 {
	if text == "" {
		return 0
	}
	digits, power := text, strings.IndexAny("KMGTP", strings.ToUpper(text[len(text)-1:]))+1
	if power > 0 {
		digits = text[:len(text)-1]
	}
	amount, err := strconv.ParseFloat(digits, 64)
	grouped := power == 0 && len(text) > 4 && text[len(text)-4] == '.' // 1.600, from a spreadsheet
	if err != nil || grouped || !(amount >= 0 && amount <= math.MaxUint64) {
		r.check(name, fmt.Errorf("%.40q is not a number as sacct prints them; export it with %s", text, sacctCommand))
		return 0
	}
	return amount * math.Pow(base, float64(power))
}

func (r *sacctRow) count(name string) float64 { return r.scaled(name, r.text(name), 1024) }

// allocated returns the amount of a resource in a list such as "cpu=2,mem=200M,node=1".
func (r *sacctRow) allocated(resource string, base float64) float64 {
	list := r.text("alloctres")
	if strings.HasSuffix(list, "+") {
		r.check("alloctres", strconv.ErrSyntax)
	}
	for item := range strings.SplitSeq(list, ",") {
		if name, amount, _ := strings.Cut(item, "="); strings.EqualFold(name, resource) {
			return r.scaled("alloctres", amount, base)
		}
	}
	return 0
}

// duration reads [days-]hours:minutes:seconds, or minutes:seconds.
func (r *sacctRow) duration(name string) units.Seconds {
	text := cmp.Or(r.text(name), "0")
	if strings.Count(text, ":") == 1 {
		text = "0:" + text
	}
	seconds, err := input.ParseSeconds(text)
	r.check(name, err)
	return seconds
}

func (r *sacctRow) elapsed() units.Seconds {
	return cmp.Or(units.Seconds(r.count("elapsedraw")), r.duration("elapsed"))
}

func (r *sacctRow) timeLimit() units.Seconds {
	return cmp.Or(units.Seconds(60*r.count("timelimitraw")), r.duration("timelimit"))
}

func (r *sacctRow) nodes() int {
	return int(min(cmp.Or(r.allocated("node", 1024), r.count("allocnodes"), r.count("nnodes")), maxAmount))
}

func (r *sacctRow) cores() float64 {
	return min(cmp.Or(r.allocated("cpu", 1024), r.count("alloccpus"), r.count("ncpus")), maxAmount)
}

// energy is that of all the job's nodes, idle included.
func (r *sacctRow) energy() units.Joules {
	return units.Joules(cmp.Or(r.count("consumedenergyraw"), r.allocated("energy", 1000), r.scaled("consumedenergy", r.text("consumedenergy"), 1000)))
}

// ram is the whole job's. Before Slurm 21.08, ReqMem ends in "n" for each node or "c" for each core.
func (r *sacctRow) ram() units.MiB {
	const mebibyte = 1 << 20
	if bytes := r.allocated("mem", 1024); bytes > 0 {
		return units.MiB(bytes / mebibyte)
	}
	text, times := r.text("reqmem"), 1.0
	if each, ok := strings.CutSuffix(text, "n"); ok {
		text, times = each, float64(r.nodes())
	} else if each, ok := strings.CutSuffix(text, "c"); ok {
		text, times = each, r.cores()
	}
	return units.MiB(times * r.scaled("reqmem", text, 1024) / mebibyte)
}
