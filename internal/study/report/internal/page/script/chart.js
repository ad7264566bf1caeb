// A chart as the Go package chart describes it, and its axes.
// The files of this folder make one script, in the order of their names.

/** @typedef {{low: number, high: number}} Extent */
/** @typedef {Extent & {value: number}} Estimate */
/** @typedef {{symbol: string, size: number, from: number, places: number}} Unit */
/** @typedef {Extent & {label: string, units?: Unit[], names?: string[], zoom: string}} Axis */
/** @typedef {{name: string, color: string, shape: number, also?: string[]}} Key */
/** @typedef {{start: number, end: number}} Period */
/** @typedef {Period & Estimate} Step */
/** @typedef {Key & {x: Estimate, y: Estimate, flagged: boolean, caption: string, tip: string, link: string}} Point */
/** @typedef {[start: number, end: number, top: number, bottom: number]} Box */
/** @typedef {{label: string, note: string, boxes: Box[], values: (number | null)[]}} Span */
/** @typedef {{rows: Step[][], scale: Axis, colors: string[], blank: string, set: boolean}} Strips */
/** @typedef {Key & {steps: Step[], width: number}} Line */
/** @typedef {Key & {spans: Span[]}} Layer */
/**
 * @typedef {{title: string, x: Axis, shades?: (Key & {periods: Period[]})[], strips?: Strips, layers?: Layer[], lines?: Line[],
 *   bands?: (Key & {points: Point[]})[], points?: Point[], columns?: Axis[], notes?: string[]}} Plot
 */
/** @typedef {{title: string, subtitle: string, note: string, mark: string, keys?: Key[], height: number, y: Axis, plots: Plot[]}} Chart */

/** @param {string} packed @param {number} id @returns {Promise<Chart>} */
async function unpack(packed, id) {
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0));
  /** @type {Chart} */
  const chart = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  chart.plots ??= [];
  if (chart.y.zoom === "own") chart.y.zoom = `y${id}`;
  for (const plot of chart.plots) {
    if (plot.x.zoom === "own") plot.x.zoom = `x${id}`;
    for (const line of plot.lines ?? []) line.steps = unpackSteps(line.steps);
    if (plot.strips) plot.strips.rows = (plot.strips.rows ?? []).map(unpackSteps);
  }
  return chart;
}

/** @param {unknown} packed @returns {Step[]} */
function unpackSteps(packed) {
  let time = 0;
  return /** @type {[number, number, number, number?, number?][]} */ (packed).map(([gap, length, value, low = value, high = value]) => ({
    start: (time += gap) / 1e6,
    end: (time += length) / 1e6,
    value: clamp(value, low, high),
    low,
    high,
  }));
}

/** Returns the index of the first step that ends after a time. @param {Step[]} steps @param {number} time */
function seek(steps, time) {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((steps[middle]?.end ?? 0) > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {Step[]} steps @param {number} time */
function stepAt(steps, time) {
  const step = steps[seek(steps, time)];
  return step && step.start <= time ? step : undefined;
}

/** Returns the unit for an amount, or for several of which it is the largest. @param {Axis} axis @param {number} amount */
function unitFor(axis, amount) {
  return axis.units?.findLast((unit) => Math.abs(amount) >= unit.from) ?? { symbol: "", size: 1, from: 0, places: 2 };
}

/** Writes an amount as the Go package units does. @param {Axis} axis @param {number} amount */
function quantity(axis, amount, unit = unitFor(axis, amount)) {
  let scale = 10 ** unit.places;
  while (scale > 1 && Math.abs(amount / unit.size) * scale >= 10000) scale /= 10;
  return `${Math.round((amount / unit.size) * scale) / scale} ${unit.symbol}`.trim();
}

/** What the reader has zoomed to, by the name that axes share. @type {Map<string, Extent>} */
const views = new Map();

/** An axis as it is zoomed, laid between two pixels. */
class Scale {
  /** @param {Axis} axis @param {number} from @param {number} to */
  constructor(axis, from, to) {
    const { low, high } = views.get(axis.zoom) ?? axis;
    const whole = axis.high - axis.low;
    this.size = clamp(high - low, axis.names ? Math.min(whole, 2) : whole / 1e7, whole);
    this.low = clamp((low + high - this.size) / 2, axis.low, axis.high - this.size);
    this.high = this.low + this.size;
    this.zoomed = this.size < whole * (1 - 1e-9);
    this.unit = unitFor(axis, Math.max(this.high, -this.low));
    this.axis = axis;
    this.from = from;
    this.to = to;
  }

  /** Returns a value's pixel. @param {number} value */
  at(value) {
    return this.from + ((value - this.low) / this.size) * (this.to - this.from);
  }

  /** Returns the nearest whole pixel that is in view. @param {number} value */
  snap(value) {
    return Math.round(this.at(clamp(value, this.low, this.high)));
  }

  /** @param {number} pixel */
  value(pixel) {
    return this.low + ((pixel - this.from) / (this.to - this.from)) * this.size;
  }

  /** @param {number} value */
  shows(value) {
    return this.low <= value && value <= this.high;
  }

  /** Writes a value with the digits that tell it from one a step away. @param {number} value */
  label(value, step = this.size / 200) {
    const places = Math.max(0, -Math.floor(Math.log10(step / this.unit.size) + 1e-9));
    return `${(value / this.unit.size).toFixed(places)} ${this.unit.symbol}`.trim();
  }

  /** Marks rows or round values, at least some pixels apart. @param {number} apart */
  ticks(apart) {
    const { names } = this.axis;
    const [size, pixels] = [this.size / this.unit.size, Math.abs(this.to - this.from)];
    const rough = size / Math.max(pixels / apart, names ? 0 : 2.5);
    const decade = 10 ** Math.floor(Math.log10(rough));
    let step = ([1, 2, 5].find((factor) => factor * decade >= rough) ?? 10) * decade * this.unit.size;
    if (names) step = Math.ceil(rough);
    else if (!this.unit.symbol && size >= 2) step = Math.max(step, 1);
    const ticks = [];
    for (let i = Math.floor(this.low / step); i * step <= this.high; i++) {
      const value = i * step + (names ? 0.5 : 0);
      if (this.shows(value)) ticks.push({ at: this.at(value), text: names?.[i * step] ?? this.label(value, step) });
    }
    return ticks;
  }
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
