package report

import (
	"context"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestScriptIsWellTyped(t *testing.T) {
	tsc := testenv.Tool(t, "tsc/node_modules/.bin/tsc")
	if out, err := exec.Command(tsc, "--project", "internal/page").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestInChromium(t *testing.T) {
	ctx := startChromium(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"mouse": testMouse, "keyboard": testKeyboard, "dark phone": testDarkPhone, "saving": testSaving, "jobs and sleep": testJobsAndSleep,
		"large run": testLargeRun, "merged steps": testMergedSteps, "hostile names": testHostileNames, "comparison": testComparison,
	} {
		t.Run(name, func(t *testing.T) { test(ctx, t) })
	}
}

const powerTitle, tasksTitle, capsTitle = "Cluster power", "Tasks by node", "Caps by node"

func openRun(ctx context.Context, t *testing.T, l *madeup.Log, first ...chromedp.Action[chromedp.Void]) tab {
	path, _ := pageOf(t, l.Run(t))
	return openTab(ctx, t, path, first...)
}

func testMouse(ctx context.Context, t *testing.T) {
	page := openRun(ctx, t, eventful("stream", "dgemm"))
	mustContain(t, page.pointAt(page.place(powerTitle, 3, 100)), "power: 540 W", "budget: 900 W", "idle: 300 W")
	mustContain(t, page.pointAt(page.place(tasksTitle, 3, 1.15)), "node-2 at 3", "stream-2, finished", "admitted with: 20 W", "power: 90 W", "no cap")
	mustContain(t, page.pointAt(page.place("Energy by use", 10, 0.5)), "idle power\nenergy: ")
	if tip := page.pointAt(page.middle("h1")); tip != "" {
		t.Errorf("away from the charts the page shows %q", tip)
	}

	whole := page.times()
	page.drag(page.place(tasksTitle, 19.8, 3), page.place(tasksTitle, 24.2, 3))
	if got, want := page.times(), "20.0 s|20.5 s|21.0 s|21.5 s|22.0 s|22.5 s|23.0 s|23.5 s|24.0 s|"; got != want {
		t.Errorf("zoomed, the axis is %s, want %s", got, want)
	}
	// Every core was busy from one task to the next, so nothing shows between them.
	left, right := page.place(tasksTitle, 20, 1.1), page.place(tasksTitle, 24, 1.1)
	if gaps := evaluate[int](page, `{
		const chart = document.querySelector(%q), { x, y } = chart.getBoundingClientRect();
		const boxes = [...chart.querySelectorAll('path[data-series]:not([fill="none"])')];
		let gaps = 0;
		for (let at = %v; at < %v; at += 0.25) gaps += !boxes.some((box) => box.isPointInFill(new DOMPoint(at - x, %v - y)));
		gaps }`, chartOf(tasksTitle), left.X, right.X, left.Y); gaps > 0 {
		t.Errorf("a busy node looks idle in %d places", gaps)
	}
	if page.click(page.middle(chartOf(powerTitle) + " + .tools button:nth-last-child(3)")); page.times() != whole {
		t.Errorf("reset, the axis is %s, want %s", page.times(), whole)
	}
}

func testKeyboard(ctx context.Context, t *testing.T) {
	page := openRun(ctx, t, eventful("stream", "dgemm"))
	whole := page.times()
	page.press(chartOf(powerTitle), strings.Repeat(kb.ArrowLeft, 22))
	mustContain(t, page.tip(), "power: 540 W")
	if page.press(chartOf(powerTitle), "++"); page.times() == whole {
		t.Error("+ does not zoom")
	}
	mustContain(t, page.tip(), "power: 540 W")
	if page.press(chartOf(powerTitle), "0"); page.times() != whole {
		t.Error("0 does not go back")
	}
	page.press(chartOf(tasksTitle), strings.Repeat(kb.ArrowUp, 8)+kb.ArrowDown)
	mustContain(t, page.tip(), "node-2 at")
	page.press(chartOf("Energy by use"), strings.Repeat(kb.ArrowUp, 3))
	mustContain(t, page.tip(), "idle power")
}

func testDarkPhone(ctx context.Context, t *testing.T) {
	page := openRun(ctx, t, eventful("stream", "dgemm"), chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch),
		call(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}))
	if unfit := evaluate[[]string](page, `[...document.querySelectorAll("html, .chart svg, .chart text, .tools button")].filter((e) => {
		const { left, right, width, height } = e.getBoundingClientRect();
		return left < 0 || right > 360 || e.scrollWidth > 360 || Math.max(width, height) < 11 }).map((e) => e.textContent.slice(0, 40))`); len(unfit) > 0 {
		t.Errorf("these are off the screen or too small: %q", unfit)
	}
	colors := evaluate[[]string](page, `[getComputedStyle(document.querySelector("figure")).backgroundColor, getComputedStyle(document.querySelector(".chart text[font-size='15']")).fill]`)
	if want := []string{"rgb(26, 32, 42)", "rgb(227, 232, 239)"}; !slices.Equal(colors, want) {
		t.Errorf("a chart's paper and ink are %q, want %q", colors, want)
	}

	page.touch([]pixel{page.place(powerTitle, 3, 500)})
	mustContain(t, page.tip(), "power: 540 W")
	at := func(seconds float64) pixel { return page.place(powerTitle, seconds, 500) }
	page.touch([]pixel{at(20), at(30)}, []pixel{at(15), at(35)}, []pixel{at(5), at(45)})
	// The fingers are four times as far apart, around the same instant.
	if got := page.times(); got != "20 s|25 s|30 s|" {
		t.Errorf("pinched, the axis is %s", got)
	}
}

func testSaving(ctx context.Context, t *testing.T) {
	page := openRun(ctx, t, eventful("stream", "流体"))
	page.drag(page.place(powerTitle, 19.8, 500), page.place(powerTitle, 24.2, 500))
	for title, file := range map[string]string{powerTitle: "cluster-power.svg", capsTitle: "caps-by-node.svg"} {
		saved := page.save(svgButton(title), file)
		mustContain(t, saved, `xmlns="http://www.w3.org/2000/svg"`, "Simulated", ">time<", ">From 19.8", ">21 s<")
		// Converters differ over these, and the whole run's peak is not in the picture.
		if odd := regexp.MustCompile(`<image|<style|vector-effect|var\(|scale\(|Peak`).FindString(saved); odd != "" || strings.Count(saved, "<svg") != 1 {
			t.Errorf("%s has %q or stretches something", file, odd)
		}
		if err := xml.Unmarshal([]byte(saved), new(struct{})); err != nil {
			t.Errorf("%s is not XML: %v", file, err)
		}
	}

	file := filepath.Join(t.TempDir(), "saved.pdf")
	if err := os.WriteFile(file, []byte(page.save(pdfButton(tasksTitle), "tasks-by-node.pdf")), 0o666); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command(testenv.Tool(t, "pdftotext"), file, "-").CombinedOutput()
	if mustContain(t, string(out), tasksTitle, "Simulated", "From 19.8", "node-6", "stream"); err != nil || strings.Contains(string(out), "Error") {
		t.Errorf("reading the PDF: %v\n%s", err, out)
	}
}

// wideJob returns a run in which one job takes the nodes 1, 2 and 4 from 100 s to 200 s, while node 3 sleeps.
func wideJob() *madeup.Log {
	shape := madeup.Small()
	shape.Nodes, shape.Tasks = 4, 12
	l := shape.Log()
	l.Add(scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: scheduler.AttemptID{Task: 13}, Spec: &workload.Task{Name: "mpi", Inst: 1, Nodes: 3, CPU: 4}})
	for rank, node := range []string{"node-4", "node-1", "node-2"} {
		id := scheduler.AttemptID{Task: scheduler.TaskID(13 + rank), Try: 1}
		l.Add(scheduler.Record{At: 100, Kind: scheduler.KindLaunch, AttemptID: id, Node: node, Watts: 90, More: rank < 2},
			scheduler.Record{At: 101, Kind: scheduler.KindState, AttemptID: id, Node: node, State: scheduler.Running},
			scheduler.Record{At: 200, Kind: scheduler.KindState, AttemptID: id, Node: node, State: scheduler.Finished, Joules: new(units.Joules(9000))})
		l.Power[node] = append(l.Power[node], logs.Row{Start: 50, End: 100, Watts: 50, Cap: 60, Source: scheduler.SourceSim},
			logs.Row{Start: 100, End: 150, Watts: 140, Cap: 155.6, Source: scheduler.SourceSim}, logs.Row{Start: 150, End: 200, Watts: 140, Cap: 180, Source: scheduler.SourceSim})
	}
	for at, state := range map[units.Seconds]scheduler.NodeState{40: scheduler.ShuttingDown, 60: scheduler.Asleep, 140: scheduler.Booting, 160: scheduler.Awake} {
		l.Add(scheduler.Record{At: at, Kind: scheduler.KindSleep, Node: "node-3", Name: string(state)})
	}
	return l
}

func testJobsAndSleep(ctx context.Context, t *testing.T) {
	page := openRun(ctx, t, wideJob())
	for _, row := range []float64{0.5, 1.5, 3.5} {
		mustContain(t, page.pointAt(page.place(tasksTitle, 149, row)), "cap: 155.6 W", "mpi-13, finished\non node-1, node-2, node-4", "lowest cap: 155.6 W", "highest cap: 180 W", "27 kJ")
	}
	if boxes := strings.Count(page.texts(tasksTitle), "mpi-13"); boxes != 2 {
		t.Errorf("the job has %d boxes, want one for the neighbours and one apart", boxes)
	}
	for at, want := range map[float64]string{30: "", 50: "shutting down", 100: "asleep", 150: "booting", 170: ""} {
		if got := regexp.MustCompile(`shutting down|asleep|booting`).FindString(page.pointAt(page.place(tasksTitle, at, 2.5))); got != want {
			t.Errorf("at %v s node-3 is %q, want %q", at, got, want)
		}
	}
	mustContain(t, page.pointAt(page.place("Nodes that are not awake", 100, 0.5)), "asleep: 1", "booting: 0")
}

func testLargeRun(ctx context.Context, t *testing.T) {
	shape := madeup.Small()
	shape.Nodes, shape.Tasks = 128, 12_000
	page := openRun(ctx, t, shape.Log())
	page.press(".finder input", "7000"+kb.Enter)
	mustContain(t, evaluate[string](page, `document.querySelector(".finder").innerText`), "1 found", "dgemm-7000", "node-88")
	mustContain(t, page.texts(tasksTitle), "|node-88|", "From ")
	if strings.Contains(page.texts(tasksTitle), "|node-1|") {
		t.Error("the chart did not go to the job's node")
	}
}

// testMergedSteps has more changes than a page shows one by one.
func testMergedSteps(ctx context.Context, t *testing.T) {
	l, rows := madeup.Small().Log(), make([]logs.Row, exactSteps+1)
	for i := range rows {
		limit := []units.Watts{155.6, 180}[i%2]
		rows[i] = logs.Row{Start: units.Seconds(i) / 1000, End: units.Seconds(i+1) / 1000, Watts: limit - 10, Cap: limit, Source: scheduler.SourceSim}
	}
	l.Power["node-1"] = rows
	page := openRun(ctx, t, l)
	mustContain(t, page.pointAt(page.place(capsTitle, 30, 0.5)), "power: 145.6 W to 170 W, mean 15", "cap: 155.6 W to 180 W\n")
	page.press(chartOf(capsTitle), "+")
	mustContain(t, page.texts(capsTitle), "From ", "too many changes")
}

func testHostileNames(ctx context.Context, t *testing.T) {
	page := openRun(ctx, t, eventful(hostile...))
	mustContain(t, page.pointAt(page.place(tasksTitle, 3, 0.1)), hostile[0])
	page.press(".finder input", "img")
	mustContain(t, evaluate[string](page, `document.body.innerText`), hostile[0], hostile[1], "30 found")
	if evaluate[bool](page, `"hacked" in window || document.querySelector("img, main script:not([type])") !== null`) {
		t.Error("a name became markup")
	}
	if err := xml.Unmarshal([]byte(page.save(svgButton(tasksTitle), "tasks-by-node.svg")), new(struct{})); err != nil {
		t.Errorf("the saved chart is not XML: %v", err)
	}
}

func testComparison(ctx context.Context, t *testing.T) {
	dir := t.TempDir()
	results := []*Result{resultOf(t, "a", 1), resultOf(t, "a", 2), resultOf(t, hostile[1], 3), resultOf(t, hostile[1], 4)}
	for i, result := range results {
		result.Dir = filepath.Join(dir, fmt.Sprint("run #", i+1, "?"))
		if err := Save(madeup.Small().Log().Run(t), result.Dir); err != nil {
			t.Fatal(err)
		}
	}
	comparison := Compare(Repeats(results))
	if err := comparison.Save(filepath.Join(dir, "comparison")); err != nil {
		t.Fatal(err)
	}
	page := openTab(ctx, t, filepath.Join(dir, "comparison", ComparisonFile))
	mustContain(t, page.pointAt(page.place(powerTitle, 1.5, 100)), "a: 270 W", "=1+1: 270 W")

	const table = "section:last-of-type "
	for _, want := range []string{"=1+1", "a"} {
		page.click(page.middle(table + "th button"))
		if first := evaluate[string](page, `document.querySelector(%q).textContent`, table+"td a"); first != want {
			t.Errorf("sorted, %q comes first, want %q", first, want)
		}
	}
	lines, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(page.save(table+".tools button", "every-figure.csv"), "\ufeff"))).ReadAll()
	if err != nil || len(lines) != 3 {
		t.Fatalf("the table is saved as %q (%v)", lines, err)
	}
	a := comparison.rows[0]
	if column := slices.Index(lines[0], "makespan (s)"); lines[2][0] != "'=1+1" || lines[1][column] != fixed(a.mean(makespan), 2) || lines[0][column+1] != "makespan (s) ±" {
		t.Errorf("the table is saved as %q", lines)
	}
	links := evaluate[[]string](page, `[...document.querySelectorAll(".links a")].map((a) => decodeURIComponent(a.pathname))`)
	for _, result := range results {
		if !slices.Contains(links, filepath.Join(result.Dir, PageFile)) {
			t.Errorf("no link of %q leads to %s", links, result.Dir)
		}
	}

	const front = "Energy against makespan"
	point := func() pixel { return page.place(front, a.mean(makespan), a.mean(energy)) }
	before := point()
	page.drag(pixel{before.X - 20, before.Y - 20}, pixel{before.X + 20, before.Y + 20})
	mustContain(t, page.pointAt(point()), "a\nmakespan", "energy")
	faded := evaluate[[]string](page, `[...document.querySelectorAll(".faded")].map((e) => e.dataset.series)`)
	if point() == before || !slices.Contains(faded, "=1+1") || slices.Contains(faded, "a") {
		t.Errorf("zoomed, a moves from %v to %v, and pointing at it fades %q", before, point(), faded)
	}
	page.click(point())
	page.await(`location.pathname.endsWith("/report.html")`)
}
