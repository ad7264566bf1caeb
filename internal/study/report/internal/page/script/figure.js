// A chart on the page, and what the mouse, the fingers and the keys do to it.

/** @typedef {{x: number, y: number}} Place */

const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));
/** @type {Figure[]} */
const figures = [];
/** A saved chart is this wide on any screen, so that its text can be read at the width of a printed page. */
const savedWidth = 720;

class Figure {
  /** @param {HTMLElement} element @param {Chart} chart */
  constructor(element, chart) {
    this.element = element;
    this.chart = chart;
    /** @type {Frame[]} */
    this.frames = [];
    /** Where each pointer that is down went down or, in a pinch, was last. @type {Map<number, Place>} */
    this.pressed = new Map();
    this.pinched = false;
    /** The link that was being read when a pointer went down. */
    this.offered = "";
    /** What is being read. @type {(Place & Reading & {frame: Frame}) | undefined} */
    this.cursor = undefined;
    /** @type {((span: Span | undefined) => void) | undefined} */
    this.pick = undefined;
    this.zooms = [chart.plots[0]?.x.zoom, chart.y.zoom].flatMap((name) => name || []);

    this.overlay = html("div", { className: "overlay" });
    this.holder = html("div", { className: "chart", tabIndex: 0, role: "application", ariaLabel: chart.title });
    this.holder.onpointerdown = (event) => this.press(event);
    this.holder.onpointermove = (event) => this.move(event);
    this.holder.onpointerup = (event) => this.release(event);
    this.holder.onpointercancel = () => this.pressed.clear();
    this.holder.onpointerleave = (event) => event.pointerType === "touch" || this.point();
    this.holder.onblur = () => this.point();
    this.holder.ondblclick = () => this.reset();
    this.holder.onkeydown = (event) => this.type(event);
    this.holder.addEventListener("wheel", (event) => this.scroll(event), { passive: false });

    this.resetter = button("Reset", () => this.reset(), "Reset zoom");
    const hint = html("span", {}, matchMedia("(pointer: coarse)").matches ? "Touch to read, pinch to zoom" : "Drag to zoom. Keys: arrows, + and −");
    const zoomers = this.zooms.length
      ? [hint, button("+", () => this.scale(0.5), "Zoom in"), button("−", () => this.scale(2), "Zoom out"), this.resetter]
      : [];
    const saved = () => layOut(chart, savedWidth).drawing;
    element.append(
      this.holder,
      html(
        "div",
        { className: "tools" },
        ...zoomers,
        button("Save SVG", () => download(chart.title, "svg", new XMLSerializer().serializeToString(saved().svg(false)))),
        button("Save PDF", () => download(chart.title, "pdf", saved().pdf())),
      ),
    );
    for (const plot of chart.plots) if (plot.layers) finder(this, plot);
    this.width = 0;
    new ResizeObserver(() => this.holder.clientWidth === this.width || requestAnimationFrame(() => this.draw())).observe(this.holder);
  }

  draw() {
    const { drawing, frames } = layOut(this.chart, (this.width = this.holder.clientWidth));
    this.frames = frames;
    this.holder.replaceChildren(drawing.svg(true), this.overlay);
    this.overlay.replaceChildren();
    this.resetter.disabled = !frames.some(({ x, y }) => x.zoomed || y.zoomed);
  }

  /** @param {MouseEvent} event @returns {Place} */
  place(event) {
    const { left, top } = this.holder.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** @param {Place} at */
  frameAt(at) {
    return this.frames.find(({ area: [left, top, right, bottom] }) => left <= at.x && at.x <= right && top <= at.y && at.y <= bottom);
  }

  /** Shows what is at a place, or nothing. @param {Place} [at] */
  point(at, reach = 12) {
    const frame = at && this.frameAt(at);
    const cursor = (this.cursor = at && frame && { ...at, frame, ...read(frame, at.x, at.y, reach) });
    for (const figure of figures) figure.mark(cursor?.frame.x.axis.zoom === "time" ? cursor.frame.x.value(cursor.x) : undefined, cursor?.span);
    highlight(cursor?.series ?? "");
    this.holder.classList.toggle("leads", Boolean(cursor?.link));
    if ((tip.hidden = !cursor?.lines.length) || !cursor) return;
    const more = cursor.lines.length - 12;
    const lines = more > 1 ? [...cursor.lines.slice(0, 12), { text: `and ${more} more` }] : cursor.lines;
    tip.replaceChildren(...lines.map(({ text, color }) => html("div", {}, color ? set(html("i", {}), { style: `background:${color}` }) : "", text)));
    tip.style.left = "0";
    const [{ left, top }, { width, height }] = [this.holder.getBoundingClientRect(), tip.getBoundingClientRect()];
    const [x, y] = [left + cursor.x, top + cursor.y];
    tip.style.left = `${Math.max(0, x + width + 32 < innerWidth ? x + 14 : x - width - 14)}px`;
    tip.style.top = `${scrollY + (y > height + 24 ? y - height - 20 : y + 20)}px`;
  }

  /** Marks an instant, a span or a rectangle. @param {number} [time] @param {Span} [span] @param {Rect} [selection] */
  mark(time, span, selection) {
    const drawing = new Drawing(this.width, this.frames.at(-1)?.area[3]);
    for (const frame of this.frames) {
      const { x, y, area } = frame;
      if (time !== undefined && x.axis.zoom === "time" && x.shows(time)) drawing.stroke(muted, 0.7, [[x.at(time), area[1], x.at(time), area[3]]]);
      if (span && y.axis.zoom === "nodes") outline(drawing, frame, span);
    }
    if (selection) drawing.fill(faded(ink, 0.2), [corners(...selection)]);
    this.overlay.replaceChildren(drawing.items.length ? drawing.svg(true) : "");
  }

  /** @param {PointerEvent} event */
  press(event) {
    const at = this.place(event);
    if (event.button !== 0 || !this.frameAt(at)) return this.point();
    this.pressed.set(event.pointerId, at);
    this.pinched = this.pressed.size > 1;
    this.offered = this.cursor?.link ?? "";
    this.holder.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const [at, from] = [this.place(event), this.pressed.get(event.pointerId)];
    const other = [...this.pressed].find(([id]) => id !== event.pointerId)?.[1];
    if (from && other) {
      this.pressed.set(event.pointerId, at);
      return this.pinch(other, from, at);
    }
    this.point(at);
    if (from && event.pointerType !== "touch") this.mark(undefined, undefined, this.selection(from, at));
  }

  /** @param {PointerEvent} event */
  release(event) {
    const [at, from] = [this.place(event), this.pressed.get(event.pointerId)];
    this.pressed.delete(event.pointerId);
    const frame = from && this.frameAt(from);
    if (!from || !frame || this.pinched) return;
    const [touch, selection] = [event.pointerType === "touch", this.selection(from, at)];
    if (selection && !touch) return this.show(frame, selection);
    this.point(at, touch ? 24 : 12);
    // A finger's first tap reads a point, and its second follows the link.
    if (!selection) this.follow(!touch || this.offered === this.cursor?.link);
  }

  /** @param {boolean} leave whether to leave the page for a link */
  follow(leave) {
    const { link, span } = this.cursor ?? {};
    if (link && leave) location.assign(link);
    const at = this.cursor;
    if (this.chart.y.zoom !== "nodes" || span === chosen.picked) return;
    figures.find((figure) => figure.pick)?.pick?.(span);
    this.point(at);
  }

  /** Returns what a drag selects. Along an axis that it hardly moved on, that is everything. @param {Place} from @param {Place} to @returns {Rect | undefined} */
  selection(from, to) {
    const frame = this.frameAt(from);
    const [across, down] = [frame?.x.axis.zoom && Math.abs(to.x - from.x) > 6, frame?.y.axis.zoom && Math.abs(to.y - from.y) > 16];
    if (!frame || !(across || down)) return;
    const [left, top, right, bottom] = frame.area;
    const [x, y] = [clamp(to.x, left, right), clamp(to.y, top, bottom)];
    return [
      across ? Math.min(from.x, x) : left,
      down ? Math.min(from.y, y) : top,
      across ? Math.max(from.x, x) : right,
      down ? Math.max(from.y, y) : bottom,
    ];
  }

  /** Zooms so that a rectangle of pixels fills a frame. @param {Frame} frame @param {Rect} rect */
  show({ x, y }, [left, top, right, bottom]) {
    const ends = [y.value(top), y.value(bottom)];
    zoom({ [x.axis.zoom]: { low: x.value(left), high: x.value(right) }, [y.axis.zoom]: { low: Math.min(...ends), high: Math.max(...ends) } });
  }

  /**
   * Stretches the view about a place by a factor for each axis, then shifts it by some pixels.
   * @param {Place} at @param {Place} factor
   */
  stretch(at, factor, shift = { x: 0, y: 0 }) {
    const frame = this.frameAt(at);
    if (!frame) return;
    /** @type {(side: "x" | "y", pixel: number) => number} */
    const moved = (side, pixel) => at[side] + (pixel - shift[side] - at[side]) * factor[side];
    const [left, top, right, bottom] = frame.area;
    this.show(frame, [moved("x", left), moved("y", top), moved("x", right), moved("y", bottom)]);
  }

  /** Keeps what is between two fingers there while one moves. @param {Place} still @param {Place} from @param {Place} to */
  pinch(still, from, to) {
    /** @param {"x" | "y"} side */
    const factor = (side) =>
      Math.min(Math.abs(from[side] - still[side]), Math.abs(to[side] - still[side])) > 30
        ? Math.abs((from[side] - still[side]) / (to[side] - still[side]))
        : 1;
    this.stretch(
      { x: (still.x + from.x) / 2, y: (still.y + from.y) / 2 },
      { x: factor("x"), y: factor("y") },
      { x: (to.x - from.x) / 2, y: (to.y - from.y) / 2 },
    );
  }

  /** @param {number} factor @param {Place} at */
  scale(factor, at = this.cursor ?? this.middle()) {
    this.stretch(at, { x: factor, y: factor });
  }

  middle() {
    const [left, top, right, bottom] = this.frames[0]?.area ?? [0, 0, 0, 0];
    return { x: (left + right) / 2, y: (top + bottom) / 2 };
  }

  reset() {
    zoom(Object.fromEntries(this.zooms.map((name) => [name, undefined])));
  }

  /** @param {WheelEvent} event */
  scroll(event) {
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!this.zooms.length || !(event.ctrlKey || event.metaKey || sideways)) return;
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) this.scale(Math.exp(event.deltaY / 300), this.place(event));
    else this.stretch(this.place(event), { x: 1, y: 1 }, { x: -(event.deltaX || event.deltaY), y: 0 });
  }

  /** @param {KeyboardEvent} event */
  type(event) {
    const { key } = event;
    const arrow = { ArrowLeft: { x: -1, y: 0 }, ArrowRight: { x: 1, y: 0 }, ArrowUp: { x: 0, y: -1 }, ArrowDown: { x: 0, y: 1 } }[key];
    let at = this.cursor ?? this.middle();
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow && event.shiftKey) this.stretch(at, { x: 1, y: 1 }, { x: -60 * arrow.x, y: -60 * arrow.y });
    else if (arrow) at = this.next(at, arrow);
    else if (key === "+" || key === "=") this.scale(0.5, at);
    else if (key === "-") this.scale(2, at);
    else if (key === "0" || key === "Escape") this.reset();
    else if (key === "Enter") this.follow(true);
    else return;
    event.preventDefault();
    this.point({ x: at.x, y: at.y });
  }

  /** Returns where an arrow key leads: along time or rows, panning at the edge, or to the next point. @param {Place} at @param {Place} arrow @returns {Place} */
  next(at, arrow) {
    const frame = this.frameAt(at) ?? this.frames[0];
    if (!frame) return at;
    const {
      x,
      y,
      area: [left, top, right, bottom],
    } = frame;
    if (x.axis.zoom === "time" || y.axis.names) {
      const other = this.frames[this.frames.indexOf(frame) + arrow.x] ?? frame;
      const row = Math.floor(y.value(at.y)) + 0.5 + arrow.y;
      if (!x.axis.zoom) return { x: other.area[0], y: other.y.at(clamp(row, 0.5, y.high - 0.5)) };
      const wanted = { x: at.x + (arrow.x * (right - left)) / 50, y: y.axis.names ? y.at(row) : at.y };
      const to = { x: clamp(wanted.x, left, right), y: clamp(wanted.y, top, bottom) };
      if (to.x !== wanted.x || to.y !== wanted.y) this.stretch(at, { x: 1, y: 1 }, { x: to.x - wanted.x, y: to.y - wanted.y });
      return to;
    }
    const places = this.frames.flatMap((each) =>
      pointsInView(each)
        .map((point) => ({ x: each.x.at(point.x.value), y: each.y.at(point.y.value) }))
        .sort((a, b) => a.x - b.x || a.y - b.y),
    );
    /** @param {Place} place */
    const here = (place) => Math.hypot(place.x - at.x, place.y - at.y) < 0.01;
    return (arrow.x + arrow.y > 0 ? places[places.findLastIndex(here) + 1] : places.at(Math.max(places.findIndex(here), 0) - 1)) ?? places[0] ?? at;
  }
}

/** Sets some views, or resets those that are undefined, and redraws the charts that have them. @param {Record<string, Extent | undefined>} wanted */
function zoom(wanted) {
  for (const [name, view] of Object.entries(wanted)) {
    if (name && view) views.set(name, view);
    else views.delete(name);
  }
  for (const figure of figures) if (figure.zooms.some((name) => name in wanted)) figure.draw();
  tip.hidden = true;
}

/** Fades the other series in each chart that has the named one. @param {string} name */
function highlight(name) {
  for (const { holder } of figures) {
    const all = [...holder.querySelectorAll("[data-series]")];
    const named = new Set(all.filter((mark) => name && mark.getAttribute("data-series")?.split("\n").includes(name)));
    for (const mark of all) mark.classList.toggle("faded", named.size > 0 && !named.has(mark));
  }
}
