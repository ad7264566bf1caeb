// Adds zooming, detail under the pointer and saving to charts that are already
// drawn. The types mirror those of the Go package chart.

/** @typedef {{start: number, end: number}} Period */
/** @typedef {{name: string, color: string, edges: number[], texts: string[]}} Reading */
/** @typedef {Period & {top: number, bottom: number, text: string}} Span */
/** @typedef {{name: string, color: string, spans: Span[]}} Layer */
/** @typedef {{cells: string, levels: string[]}} Grid */
/** @typedef {Period & {readings?: Reading[], rows?: string[], layers?: Layer[], grid?: Grid}} Hover */
/** @typedef {{text: string, color?: string}} TipLine */

/** Coordinates are drawn to five digits, which deeper zooming would show. */
const maxZoom = 400;
const maxTipLines = 12;
const always = { start: 0, end: Infinity };
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800];

const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));
/** @type {TimeChart[]} */
const timeCharts = [];
/** The series that the pointer is on. */
let highlighted = "";

/** A chart on the time axis that the whole page shares. */
class TimeChart {
  /** @param {SVGSVGElement} svg @param {Hover} hover @param {HTMLElement} tools */
  constructor(svg, hover, tools) {
    this.svg = svg;
    this.hover = hover;
    /** @type {Period} */
    this.view = hover;
    this.cells = atob(hover.grid?.cells ?? "");
    this.data = /** @type {SVGSVGElement} */ (svg.querySelector(".data"));
    const { x, y, width, height } = this.data.viewBox.baseVal;
    this.area = { x, y, width, height };
    this.axis = /** @type {SVGGElement} */ (svg.querySelector(".time"));
    this.wholeAxis = [...this.axis.childNodes];
    this.cursor = svg.appendChild(shape("rect", { class: "cursor", y, height }));
    /** Where a drag began. @type {number | undefined} */
    this.anchor = undefined;

    tools.append("Drag to zoom, or Ctrl and scroll; Shift and scroll to pan");
    this.reset = tools.appendChild(button("Reset zoom", () => zoom(always)));
    this.reset.disabled = true;
    svg.addEventListener("dblclick", () => zoom(always));
    svg.addEventListener("pointerdown", (event) => this.press(event));
    svg.addEventListener("pointermove", (event) => this.move(event));
    svg.addEventListener("pointerup", (event) => this.release(event));
    svg.addEventListener("pointercancel", () => (this.anchor = undefined));
    svg.addEventListener("pointerleave", () => mark());
    svg.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
  }

  /** Returns the time under the pointer, and how far down the data area it is. @param {MouseEvent} event */
  locate(event) {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM()?.inverse());
    const across = (point.x - this.area.x) / this.area.width;
    const down = (point.y - this.area.y) / this.area.height;
    const time = this.view.start + clamp(across, 0, 1) * length(this.view);
    return { time, down, inside: across >= 0 && across <= 1 && down >= 0 && down < 1 };
  }

  /** @param {number} time @param {Period} period what the data area spans */
  x(time, period = this.view) {
    return this.area.x + ((time - period.start) / length(period)) * this.area.width;
  }

  /** @param {PointerEvent} event */
  press(event) {
    const { time, inside } = this.locate(event);
    if (!inside || event.button !== 0) return;
    this.anchor = time;
    this.svg.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { time, down, inside } = this.locate(event);
    if (!inside && this.anchor === undefined) return mark();
    mark(between(this.anchor ?? time, time));
    const digits = Math.max(0, Math.ceil(-Math.log10(length(this.view) / 1000)));
    showTip(event, [{ text: clock(Number(time.toFixed(digits))) }, ...this.describe(time, clamp(down, 0, 0.9999))]);
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { time } = this.locate(event);
    const dragged = between(this.anchor ?? time, time);
    this.anchor = undefined;
    if (length(dragged) > length(this.view) / 200) zoom(dragged);
  }

  /** @param {WheelEvent} event */
  scroll(event) {
    const { start, end } = this.view;
    if (event.ctrlKey || event.metaKey) {
      const { time } = this.locate(event);
      const factor = Math.max(Math.exp(event.deltaY / 300), length(this.hover) / maxZoom / (end - start));
      zoom({ start: time - (time - start) * factor, end: time + (end - time) * factor });
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      const shift = ((event.deltaX || event.deltaY) / 1000) * (end - start);
      zoom({ start: start + shift, end: end + shift });
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {number} time @param {number} down @returns {TipLine[]} */
  describe(time, down) {
    const { readings = [], rows = [], layers = [], grid } = this.hover;
    /** @type {TipLine[]} */
    const lines = [];
    for (const { name, color, edges, texts } of readings) {
      const text = texts[edges.findIndex((edge) => edge > time) - 1];
      if (text) lines.push({ text: `${name}: ${text}`, color });
    }
    const depth = down * rows.length;
    const row = Math.floor(depth);
    if (rows[row]) lines.push({ text: rows[row] });
    const slack = length(this.view) / 2000;
    for (const { name, color, spans } of layers) {
      const span = spans.find((s) => s.top <= depth && depth < s.bottom && s.start - slack <= time && time <= s.end + slack);
      if (span) lines.push({ text: `${name}\n${span.text}`, color });
    }
    if (grid) {
      const columns = this.cells.length / rows.length;
      const column = Math.min(Math.floor(((time - this.hover.start) / length(this.hover)) * columns), columns - 1);
      lines.push({ text: grid.levels[this.cells.charCodeAt(row * columns + column)] ?? "" });
    }
    return lines;
  }

  /** @param {Period} view */
  show(view) {
    this.view = view;
    const left = this.x(view.start, this.hover);
    this.data.setAttribute("viewBox", `${left} ${this.area.y} ${this.x(view.end, this.hover) - left} ${this.area.height}`);
    this.reset.disabled = length(view) >= length(this.hover) * (1 - 1e-9);
    this.axis.replaceChildren(...(this.reset.disabled ? this.wholeAxis : this.ticks()));
  }

  /** Draws the time axis of the view. */
  ticks() {
    const base = this.area.y + this.area.height;
    const step = tickStep(length(this.view) / 9);
    const labels = [];
    let marks = `M${this.area.x},${base}h${this.area.width}`;
    for (let i = Math.ceil(this.view.start / step); i * step <= this.view.end; i++) {
      const x = this.x(i * step);
      const label = shape("text", { x, y: base + 16, "text-anchor": "middle", "font-size": 12, fill: "#5b6675" });
      label.textContent = clock(i * step);
      labels.push(label);
      marks += `M${x},${base}v4`;
    }
    return [shape("path", { d: marks, stroke: "#a9b1bc" }), ...labels];
  }
}

/** Shows a period in every chart of time, as nearly as their extent allows. @param {Period} wanted */
function zoom(wanted) {
  for (const chart of timeCharts) {
    const whole = chart.hover;
    const size = clamp(length(wanted), length(whole) / maxZoom, length(whole));
    const start = clamp((wanted.start + wanted.end - size) / 2, whole.start, whole.end - size);
    chart.show({ start, end: start + size });
  }
  mark();
}

/** Marks an instant or a period in every chart of time, or clears the mark. @param {Period} [period] */
function mark(period) {
  for (const chart of timeCharts) {
    const left = period ? chart.x(period.start) : 0;
    chart.cursor.setAttribute("x", String(left));
    chart.cursor.setAttribute("width", String(period ? Math.max(chart.x(period.end) - left, 0.5) : 0));
  }
  if (!period) tip.hidden = true;
}

/** Returns the least round distance between ticks that is at least rough. @param {number} rough */
function tickStep(rough) {
  const unit = rough > 86400 ? 86400 : 1;
  const decade = unit * 10 ** Math.floor(Math.log10(rough / unit));
  const steps = rough > 1 && unit === 1 ? timeSteps : [decade, 2 * decade, 5 * decade];
  return steps.find((step) => step >= rough) ?? 10 * decade;
}

/** Writes a time as "0.5s", "1m 30s" or "2d 6h". @param {number} seconds @returns {string} */
function clock(seconds) {
  if (seconds < 0) return `-${clock(-seconds)}`;
  const parts = [];
  let rest = Math.round(seconds * 1e6);
  for (const [unit, size] of Object.entries({ d: 86400e6, h: 3600e6, m: 60e6 })) {
    if (rest >= size) parts.push(Math.floor(rest / size) + unit);
    rest %= size;
  }
  if (rest > 0) parts.push(`${rest / 1e6}s`);
  return parts.join(" ") || "0";
}

/** @param {MouseEvent} event @param {TipLine[]} lines */
function showTip(event, lines) {
  const more = lines.length - maxTipLines;
  const shown = more > 1 ? [...lines.slice(0, maxTipLines), { text: `and ${more} more` }] : lines;
  tip.replaceChildren();
  for (const { text, color } of shown) {
    const line = tip.appendChild(document.createElement("div"));
    if (color) line.appendChild(document.createElement("i")).style.background = color;
    line.append(text);
  }
  tip.hidden = false;
  tip.style.left = "0";
  const { width, height } = tip.getBoundingClientRect();
  const fitsRight = event.clientX + width + 32 < innerWidth;
  tip.style.left = `${Math.max(0, fitsRight ? event.clientX + 14 : event.clientX - width - 14)}px`;
  tip.style.top = `${clamp(event.clientY + 14, 0, innerHeight - height - 4)}px`;
}

/** Fades the other series in each chart that has the named one. @param {string} name */
function highlight(name) {
  if (name === highlighted) return;
  highlighted = name;
  for (const svg of document.querySelectorAll("figure > svg")) {
    const layers = [...svg.querySelectorAll('g[data-series]:not([data-series=""], .key)')];
    const named = layers.filter((layer) => layer.getAttribute("data-series")?.split("\n").includes(name));
    for (const layer of layers) layer.classList.toggle("faded", named.length > 0 && !named.includes(layer));
  }
}

/** Downloads a chart, as it is zoomed, as a file of its own. @param {SVGSVGElement} svg */
function save(svg) {
  const copy = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
  for (const extra of copy.querySelectorAll(".cursor, [data-tip]")) extra.remove();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" }));
  link.download = `${svg.ariaLabel?.toLowerCase().replace(/\W+/g, "-")}.svg`;
  link.click();
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** @param {string} label @param {() => void} action */
function button(label, action) {
  return Object.assign(document.createElement("button"), { textContent: label, onclick: action });
}

/** @param {Period} period */
function length(period) {
  return period.end - period.start;
}

/** @param {number} a @param {number} b @returns {Period} */
function between(a, b) {
  return { start: Math.min(a, b), end: Math.max(a, b) };
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

for (const figure of document.querySelectorAll("figure")) {
  const svg = /** @type {SVGSVGElement} */ (figure.querySelector("svg"));
  const tools = figure.appendChild(Object.assign(document.createElement("div"), { className: "tools" }));
  const hover = figure.querySelector("script")?.textContent;
  if (hover) {
    figure.classList.add("timed");
    timeCharts.push(new TimeChart(svg, JSON.parse(hover), tools));
  }
  tools.append(button("Save as SVG", () => save(svg)));
}

document.addEventListener("pointermove", (event) => {
  const target = /** @type {Element} */ (event.target);
  const text = target.getAttribute("data-tip");
  if (text) showTip(event, [{ text }]);
  else if (!target.closest(".timed > svg")) tip.hidden = true;
  highlight(target.closest("tr, .key, [data-tip]")?.getAttribute("data-series")?.split("\n")[0] ?? "");
});
