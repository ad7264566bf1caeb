package report

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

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

func openTab(ctx context.Context, t *testing.T, path string, first ...chromedp.Action[chromedp.Void]) tab {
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
			if url := e.Request.URL; !strings.HasPrefix(url, "file://"+filepath.Dir(filepath.Dir(path))) && !strings.HasPrefix(url, "data:") && !strings.HasPrefix(url, "blob:") {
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
	page.do(append(first, chromedp.Navigate("file://"+path))...)
	page.await(`document.body.matches(".drawn")`)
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

// await waits until an expression is true, on whichever page the tab then shows.
func (t tab) await(condition string) {
	t.Helper()
	for range 3000 {
		if met, _ := chromedp.Run(t.ctx, chromedp.Evaluate[bool](condition)); met {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatalf("never true: %s", condition)
}

func chartOf(title string) string { return fmt.Sprintf(`.chart[aria-label=%q]`, title) }

type pixel struct{ X, Y float64 }

// place scrolls to a chart, and returns where two values of its axes are on the screen.
func (t tab) place(title string, x, y float64) pixel {
	t.Helper()
	return evaluate[pixel](t, `{
		const { holder, frames: [{ x, y }] } = figures.find(({ chart }) => chart.title === %q);
		holder.scrollIntoView({ block: "nearest" });
		const { left, top } = holder.getBoundingClientRect();
		({ X: left + x.at(%v), Y: top + y.at(%v) }) }`, title, x, y)
}

// middle scrolls to an element, and returns its middle.
func (t tab) middle(selector string) pixel {
	t.Helper()
	return evaluate[pixel](t, `{
		const element = document.querySelector(%q);
		element.scrollIntoView({ block: "nearest" });
		const r = element.getBoundingClientRect();
		({ X: r.x + r.width / 2, Y: r.y + r.height / 2 }) }`, selector)
}

func (t tab) tip() string {
	t.Helper()
	return evaluate[string](t, `tip.hidden ? "" : tip.innerText`)
}

// pointAt moves the mouse, and returns what the page then shows beside it.
func (t tab) pointAt(p pixel) string {
	t.Helper()
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, p.X, p.Y))
	return t.tip()
}

func (t tab) drag(from, to pixel) {
	t.Helper()
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, from.X, from.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, to.X, to.Y, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, to.X, to.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (t tab) click(p pixel) {
	t.Helper()
	t.do(chromedp.MouseClickXY(p.X, p.Y))
}

// press focuses an element, and types.
func (t tab) press(selector, keys string) {
	t.Helper()
	evaluate[bool](t, `document.querySelector(%q).focus(), true`, selector)
	t.do(chromedp.KeyEvent(keys))
}

// call is a command of the browser's protocol, as a step.
func call[P, R any](command cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return func(ctx context.Context, target *chromedp.Target) (chromedp.Void, error) {
		_, err := cdp.Call(ctx, target, command, params)
		return chromedp.Void{}, err
	}
}

// touch puts fingers down at the first places, moves them to each of the next, and lifts them.
func (t tab) touch(places ...[]pixel) {
	t.Helper()
	kind := input.DispatchTouchEventTypeTouchStart
	for _, fingers := range places {
		params := input.DispatchTouchEventParams{Type: kind}
		for _, p := range fingers {
			params.TouchPoints = append(params.TouchPoints, &input.TouchPoint{X: p.X, Y: p.Y})
		}
		t.do(call(input.DispatchTouchEvent, params))
		kind = input.DispatchTouchEventTypeTouchMove
	}
	t.do(call(input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: input.DispatchTouchEventTypeTouchEnd, TouchPoints: []*input.TouchPoint{}}))
}

// texts returns what is written in a chart.
func (t tab) texts(title string) string {
	t.Helper()
	return evaluate[string](t, `[...document.querySelectorAll(%q)].map((e) => e.textContent).join("|")`, chartOf(title)+" text")
}

// times returns the labels of the time axis, which must be the same in every chart.
func (t tab) times() string {
	t.Helper()
	axes := evaluate[[]string](t, `[...document.querySelectorAll(".chart")].flatMap((chart) =>
		[...chart.querySelectorAll("text")].map((e) => e.textContent).join("|").match(/(?<=\|)([\d.]+ s\|)+(?=time\|)/)?.[0] ?? [])`)
	if len(axes) < 2 || len(slices.Compact(slices.Clone(axes))) != 1 {
		t.Fatalf("the time axes are %q", axes)
	}
	return axes[0]
}

// save presses a button, and returns the file that comes of it.
func (t tab) save(button, name string) string {
	t.Helper()
	dir := t.TempDir()
	params := browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir}
	if _, err := chromedp.CallBrowser(t.ctx, browser.SetDownloadBehavior, params); err != nil {
		t.Fatal(err)
	}
	t.click(t.middle(button))
	for t.ctx.Err() == nil {
		if text, _ := os.ReadFile(filepath.Join(dir, name)); len(text) > 0 {
			return string(text)
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatalf("%s was not saved", name)
	return ""
}

func svgButton(title string) string { return chartOf(title) + " + .tools button:nth-last-child(2)" }
func pdfButton(title string) string { return chartOf(title) + " + .tools button:last-child" }
