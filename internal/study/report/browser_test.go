package report

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestScriptIsWellTyped(t *testing.T) {
	tsc := testenv.Tool(t, "tsc/node_modules/.bin/tsc")
	if out, err := exec.Command(tsc, "--project", "internal/page").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// tab is a page in Chromium. An error in it, or a request from it, fails the test.
type tab struct {
	*testing.T
	ctx context.Context
}

func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(t, "chromium")),
		chromedp.WindowSize(1200, 1400), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	tab{t, ctx}.do()
	return ctx
}

func openTab(ctx context.Context, t *testing.T, path string) tab {
	var mu sync.Mutex
	var troubles []string
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			troubles = append(troubles, fmt.Sprint(e.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			troubles = append(troubles, e.Entry.Text)
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; url != "file://"+path && !strings.HasPrefix(url, "data:") && !strings.HasPrefix(url, "blob:") {
				troubles = append(troubles, "a request for "+url)
			}
		}
	}))
	t.Cleanup(func() {
		closeTab()
		mu.Lock()
		defer mu.Unlock()
		if len(troubles) > 0 {
			t.Errorf("the page had troubles: %q", troubles)
		}
	})
	page := tab{t, ctx}
	page.do(chromedp.Navigate("file://" + path))
	return page
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

func evaluate[T any](t tab, format string, args ...any) T {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// spot scrolls to an element, and returns the place that is the given shares across and down it.
func (t tab) spot(selector string, across, down float64) (x, y float64) {
	t.Helper()
	// A nested viewport's own rectangle is that of its content, so a chart of time is measured by its attributes.
	place := evaluate[[]float64](t, `{
		const e = document.querySelector(%q), outer = e.matches(".data") ? e.ownerSVGElement : null;
		(outer ?? e).scrollIntoView({block: "nearest"});
		const [across, down] = [%v, %v], r = e.getBoundingClientRect();
		const p = outer
			? new DOMPoint(e.x.baseVal.value + across * e.width.baseVal.value, e.y.baseVal.value + down * e.height.baseVal.value).matrixTransform(outer.getScreenCTM())
			: new DOMPoint(r.x + across * r.width, r.y + down * r.height);
		[p.x, p.y] }`, selector, across, down)
	return place[0], place[1]
}

// pointAt moves the pointer, and returns what the page then shows beside it.
func (t tab) pointAt(selector string, across, down float64) string {
	t.Helper()
	x, y := t.spot(selector, across, down)
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	return evaluate[string](t, `tip.hidden ? "" : tip.innerText`)
}

func (t tab) drag(selector string, from, to float64) {
	t.Helper()
	left, y := t.spot(selector, from, 0.5)
	right, _ := t.spot(selector, to, 0.5)
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, left, y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, right, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, right, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (t tab) click(selector string) {
	t.Helper()
	t.do(chromedp.MouseClickXY(t.spot(selector, 0.5, 0.5)))
}

// axis returns the labels of the time axis, which must be the same in every chart.
func (t tab) axis() string {
	t.Helper()
	axes := evaluate[[]string](t, `[...document.querySelectorAll(".time")].map(a => [...a.querySelectorAll("text")].map(e => e.textContent).join("|"))`)
	if len(axes) < 2 || len(slices.Compact(slices.Clone(axes))) != 1 {
		t.Fatalf("the time axes are %q", axes)
	}
	return axes[0]
}

// save presses a chart's last button, and returns the file that comes of it.
func (t tab) save(title, name string) string {
	t.Helper()
	dir := t.TempDir()
	params := browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir}
	if _, err := chromedp.CallBrowser(t.ctx, browser.SetDownloadBehavior, params); err != nil {
		t.Fatal(err)
	}
	t.click(fmt.Sprintf(`figure:has([aria-label=%q]) button:last-child`, title))
	for t.ctx.Err() == nil {
		if text, _ := os.ReadFile(filepath.Join(dir, name)); len(text) > 0 {
			return string(text)
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatalf("%s was not saved", name)
	return ""
}

func dataOf(title string) string { return fmt.Sprintf(`[aria-label=%q] .data`, title) }

func TestInChromium(t *testing.T) {
	ctx := startChromium(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"zoom": testZoom, "hover": testHover, "heat map": testHeatMap, "hostile names": testHostileNames, "comparison": testComparison,
	} {
		t.Run(name, func(t *testing.T) { test(ctx, t) })
	}
}

func testZoom(ctx context.Context, t *testing.T) {
	run := eventful("stream", "dgemm").Run(t)
	path, _ := pageOf(t, run)
	page, end := openTab(ctx, t, path), newRunView(run).period.End
	whole := page.axis()
	mustContain(t, whole, "0|10s|20s")

	page.drag(dataOf("Tasks by node"), 19.8/end, 24.2/end)
	if got, want := page.axis(), "20s|20.5s|21s|21.5s|22s|22.5s|23s|23.5s|24s"; got != want {
		t.Errorf("zoomed, the axis is %s, want %s", got, want)
	}
	// The budget, which changes at 30 s, is drawn where the new axis says.
	budget := evaluate[[]float64](page, `[...document.querySelectorAll('.data [data-series="budget"] path')].map(p => p.getBoundingClientRect().width)`)
	left, _ := page.spot(dataOf("Cluster power"), 0, 0)
	right, _ := page.spot(dataOf("Cluster power"), 1, 0)
	if stretch := budget[0] / (right - left) * 4.4 / end; stretch < 0.97 || stretch > 1.03 {
		t.Errorf("the data is stretched %v times as much as the axis", stretch)
	}

	saved := page.save("Cluster power", "cluster-power.svg")
	mustContain(t, saved, `xmlns="http://www.w3.org/2000/svg"`, "Simulated", ">20.5s<")
	if err := xml.Unmarshal([]byte(saved), new(struct{})); err != nil {
		t.Errorf("the saved chart is not XML: %v", err)
	}
	if page.click(".tools button"); page.axis() != whole {
		t.Errorf("reset, the axis is %s, want %s", page.axis(), whole)
	}
}

func testHover(ctx context.Context, t *testing.T) {
	run := eventful("stream", "dgemm").Run(t)
	path, _ := pageOf(t, run)
	page, early := openTab(ctx, t, path), 3/newRunView(run).period.End
	mustContain(t, page.pointAt(dataOf("Cluster power"), early, 0.5), "power: 540 W", "budget: 900 W", "idle: 300 W")
	mustContain(t, page.pointAt(dataOf("Tasks by node"), early, 1.15/6), "node-2", "stream\ntask 2, finished", "admitted with 20 W")
	mustContain(t, page.pointAt(dataOf("Power by node"), early, 0.99), "node-6", "90 W")
	mustContain(t, page.pointAt(`[aria-label="Energy by use"] [data-tip]`, 0.5, 0.5), "idle power\nenergy: ")
	if tip := page.pointAt("h1", 0.5, 0.5); tip != "" {
		t.Errorf("away from the charts the page shows %q", tip)
	}
}

func testHeatMap(ctx context.Context, t *testing.T) {
	shape := madeup.Small()
	shape.Nodes, shape.Tasks = 400, 9000
	path, _ := pageOf(t, shape.Log().Run(t))
	mustContain(t, openTab(ctx, t, path).pointAt(dataOf("Tasks by node"), 0.3, 0.015), "node-5 +3", "4.0 a node")
}

func testHostileNames(ctx context.Context, t *testing.T) {
	path, _ := pageOf(t, eventful(hostile...).Run(t))
	page := openTab(ctx, t, path)
	mustContain(t, page.pointAt(dataOf("Tasks by node"), 0.05, 0.025), hostile[0])
	mustContain(t, evaluate[string](page, `document.body.innerText`), hostile[0], hostile[1])
	if evaluate[bool](page, `"hacked" in window || document.querySelector("img, main script:not([type])") !== null`) {
		t.Error("a name became markup")
	}
	if err := xml.Unmarshal([]byte(page.save("Tasks by node", "tasks-by-node.svg")), new(struct{})); err != nil {
		t.Errorf("the saved chart is not XML: %v", err)
	}
}

func testComparison(ctx context.Context, t *testing.T) {
	dir := t.TempDir()
	results := []*Result{resultOf(t, "a", 1), resultOf(t, "a", 2), resultOf(t, hostile[1], 3), resultOf(t, hostile[1], 4)}
	if err := Compare(Repeats(results)).Save(dir); err != nil {
		t.Fatal(err)
	}
	page := openTab(ctx, t, filepath.Join(dir, ComparisonFile))
	mustContain(t, page.pointAt(dataOf("Cluster power"), 0.03, 0.5), "a: 270 W", "=1+1: 270 W")
	mustContain(t, page.pointAt(`[data-tip][data-series="a"]`, 0.5, 0.5), "makespan", "energy")
	faded := evaluate[[]string](page, `[...new Set([...document.querySelectorAll(".faded")].map(e => e.dataset.series))]`)
	if !slices.Contains(faded, "=1+1") || slices.Contains(faded, "a") {
		t.Errorf("pointing at a fades %q", faded)
	}
}
