// Says in words what is at a place in a plot, and finds spans by words.

/** @typedef {{text: string, color?: string}} TipLine */
/** @typedef {{lines: TipLine[], series?: string, link?: string, span?: Span}} Reading */

/** @param {Frame} frame @param {number} across @param {number} down @param {number} reach how near a point must be @returns {Reading} */
function read(frame, across, down, reach) {
  const { plot, x, y } = frame;
  const [time, depth] = [x.value(across), clamp(y.value(down), y.low, y.high - 1e-9)];
  const name = y.axis.names?.[Math.floor(depth)];
  if (y.axis.zoom === "nodes") return readNode(frame, time, depth, `${name} at ${x.label(time)}`);
  if (name !== undefined) return { series: name, lines: [{ text: name }, { text: `${plot.x.label}: ${plot.notes?.[Math.floor(depth)] ?? ""}` }] };
  if (plot.lines) {
    const lines = plot.lines.flatMap(({ name, color, steps }) => {
      const step = stepAt(steps, time);
      return step ? [{ text: `${name}: ${stepText(y.axis, step)}`, color }] : [];
    });
    return { lines: [{ text: x.label(time) }, ...lines] };
  }
  /** @param {Point} point */
  const distance = (point) => Math.hypot(x.at(point.x.value) - across, y.at(point.y.value) - down);
  const near = pointsInView(frame)
    .filter((point) => distance(point) < reach)
    .sort((a, b) => distance(a) - distance(b));
  const [point, ...hidden] = near.filter((each) => distance(each) < distance(near[0] ?? each) + 2);
  if (!point) return { lines: [] };
  const text = point.tip || `${point.name}\n${plot.x.label} ${quantity(plot.x, point.x.value)}\n${y.axis.label} ${quantity(y.axis, point.y.value)}`;
  return { series: point.name, link: point.link, lines: [{ text }, ...hidden.map(({ name, color }) => ({ text: `also here: ${name}`, color }))] };
}

/** Reads all the page's charts of nodes at one place. @param {Frame} frame @param {number} time @param {number} depth @param {string} title @returns {Reading} */
function readNode({ x }, time, depth, title) {
  /** @type {Reading} */
  const reading = { lines: [{ text: title }] };
  const plots = figures.flatMap(({ chart }) => (chart.y.zoom === "nodes" ? chart.plots : []));
  for (const { strips } of plots) {
    const step = strips && stepAt(strips.rows[Math.floor(depth)] ?? [], time);
    const text = step && (strips.scale.names?.[step.value] ?? `${strips.scale.label}: ${stepText(strips.scale, step, strips.set)}`);
    if (text || strips?.blank) reading.lines.push({ text: text ?? strips?.blank ?? "" });
  }
  // A box that is drawn wider than it lasted can be pointed at too.
  for (const slack of [0, x.size / (x.to - x.from)]) {
    for (const { layers = [], columns = [] } of plots) {
      for (const { spans, color } of layers) {
        const span = spans.find(({ boxes }) =>
          boxes.some((box) => box[0] - slack <= time && time <= box[1] + slack && box[2] <= depth && depth < box[3]),
        );
        if (!span) continue;
        const values = columns.flatMap((column, i) =>
          typeof span.values[i] === "number" ? [`${column.label}: ${quantity(column, span.values[i])}`] : [],
        );
        reading.lines.push({ text: [`${span.label}, ${span.note}`, `on ${nodeList(span)}`, ...values].join("\n"), color });
        return { ...reading, span };
      }
    }
  }
  return reading;
}

/** @param {Axis} axis @param {Step} step @param {boolean} set whether a mean would be a value that was never set */
function stepText(axis, { value, low, high }, set = false) {
  /** @param {number} amount */
  const write = (amount) => quantity(axis, amount, unitFor(axis, high));
  return low === high ? write(value) : `${write(low)} to ${write(high)}${set ? "" : `, mean ${write(value)}`}`;
}

/** Returns the names of the nodes of each of a span's boxes. @param {Span} span */
function nodesOf(span) {
  const names = figures.find(({ chart }) => chart.y.zoom === "nodes")?.chart.y.names ?? [];
  return span.boxes.map((box) => names.slice(Math.floor(box[2]), Math.ceil(box[3])));
}

/** @param {Span} span */
function nodeList(span) {
  return nodesOf(span)
    .map((names) => (names.length > 2 ? `${names[0]} to ${names.at(-1)}` : names.join(", ")))
    .join(", ");
}

/** Adds a search of a timeline's spans, with a table of those that it finds. @param {Figure} figure @param {Plot} plot */
function finder(figure, { layers = [], columns = [] }) {
  const all = layers.flatMap((layer) => layer.spans).sort((a, b) => (a.boxes[0]?.[0] ?? 0) - (b.boxes[0]?.[0] ?? 0));
  const input = html("input", { type: "search", placeholder: "Find a job by its name, number or node", ariaLabel: "Find a job" });
  const [status, table] = [html("span", { role: "status" }), html("table", {})];
  const found = html("div", { className: "found" }, table);
  figure.element.appendChild(html("div", { className: "finder" })).append(input, status, found);

  /** @param {Span[]} spans */
  const list = (spans) => {
    const units = columns.map((column, i) => unitFor(column, Math.max(0, ...spans.map((span) => span.values[i] ?? 0))));
    const head = [html("th", {}, "job"), html("th", {}, "nodes"), ...columns.map(({ label }) => html("th", { className: "number" }, label))];
    table.replaceChildren(
      html("tr", { hidden: !spans.length }, ...head),
      ...spans.map((span) =>
        html(
          "tr",
          {},
          html(
            "td",
            {},
            button(span.label, () => goTo(span)),
            html("small", {}, span.note),
          ),
          html("td", {}, nodeList(span)),
          ...columns.map((column, i) =>
            html("td", { className: "number" }, typeof span.values[i] === "number" ? quantity(column, span.values[i], units[i]) : "–"),
          ),
        ),
      ),
    );
  };
  /** @param {Span} span */
  const goTo = (span) => {
    const [start, end, top] = span.boxes[0] ?? [0, 0, 0];
    const bottom = span.boxes.at(-1)?.[3] ?? top;
    const rows = Math.max(2, 12 - (bottom - top) / 2);
    chosen.picked = span;
    zoom({ time: { low: 2 * start - end, high: 2 * end - start }, nodes: { low: top - rows, high: bottom + rows } });
    figure.holder.scrollIntoView({ block: "nearest" });
  };
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    /** @param {(term: string, word: string) => boolean} fits */
    const search = (fits) =>
      all.filter((span) => {
        const label = span.label.toLowerCase();
        const terms = [label, ...label.split(/-(?=\d+$)/), ...[...span.note.split(/,? /), ...nodesOf(span).flat()].map((term) => term.toLowerCase())];
        return words.every((word) => terms.some((term) => fits(term, word)));
      });
    // "n-1" means that node, and not n-10, if there is one.
    let spans = words.length ? search((term, word) => term === word) : [];
    if (words.length && !spans.length) spans = search((term, word) => term.includes(word));
    chosen.found = words.length ? new Set(spans) : undefined;
    status.textContent = words.length ? `${spans.length} found${spans.length > 20 ? "; the first 20 are listed" : ""}` : "";
    list(spans.slice(0, 20));
    figure.draw();
  };
  input.onkeydown = ({ key }) => (key === "Enter" ? table.querySelector("button")?.click() : undefined);
  figure.pick = (span) => {
    chosen.picked = span;
    if (!chosen.found) list(span ? [span] : []);
    zoom({ nodes: views.get("nodes") });
  };
}
