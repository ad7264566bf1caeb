// Draws what is in view of a plot's data. Everything is drawn anew for each zoom,
// so that no line or seam is ever stretched.

/** The spans that match the reader's search, and the one that was picked. @type {{found?: Set<Span>, picked?: Span}} */
const chosen = {};
/** The directions of a line to a caption. None passes for a whisker. */
const slants = [0, 90, 180, 270].flatMap((quarter) => [25, 45, 65].map((degrees) => ((quarter + degrees) * Math.PI) / 180));

/** @param {Drawing} drawing @param {Frame} frame */
function marks(drawing, frame) {
  const { plot, x, y, area } = frame;
  /** @param {Key} key */
  const begin = (key) => (drawing.pen = { clip: area, series: [key.name, ...(key.also ?? [])] });
  for (const shade of plot.shades ?? []) {
    begin(shade);
    const periods = shade.periods.filter(({ start, end }) => end > x.low && start < x.high);
    drawing.fill(
      shade.color,
      periods.map(({ start, end }) => corners(x.snap(start), area[1], x.snap(end) + 0.3, area[3])),
    );
  }
  if (plot.strips) strips(drawing, frame, plot.strips);
  const inView = (plot.layers ?? []).flatMap((layer) => layer.spans).filter((span) => span.boxes.some((box) => box[1] >= x.low && box[0] <= x.high));
  for (const layer of plot.layers ?? []) {
    begin(layer);
    spans(drawing, frame, layer, inView.length < 2000);
  }
  for (const line of plot.lines ?? []) {
    begin(line);
    stairs(drawing, frame, line);
  }
  for (const band of plot.bands ?? []) {
    /** @param {keyof Estimate} part */
    const through = (part) => band.points.map((point) => [x.at(point.x.value), y.at(point.y[part])]);
    begin(band);
    if (band.points.some((point) => point.y.low < point.y.high))
      drawing.fill(faded(band.color, 0.18), [[...through("low"), ...through("high").reverse()].flat()]);
    drawing.stroke(band.color, 1.4, [through("value").flat()], band.shape);
  }
  const points = pointsInView(frame);
  for (const point of y.axis.names ? points : points.toReversed()) {
    begin(point);
    marker(drawing, frame, point);
  }
  drawing.pen = { clip: area };
  captions(drawing, frame, points);
  if (chosen.picked && y.axis.zoom === "nodes") outline(drawing, frame, chosen.picked);
  drawing.pen = {};
}

/** @param {Frame} frame */
function pointsInView({ plot, x, y }) {
  return (plot.points ?? []).filter((point) => x.shows(point.x.value) && y.shows(point.y.value));
}

/** Colours each pixel by the value at its middle. @param {Drawing} drawing @param {Frame} frame @param {Strips} strips */
function strips(drawing, { x, y, area }, { rows, scale, colors }) {
  /** @type {number[][][]} */
  const shades = colors.map(() => []);
  for (const [row, steps] of rows.entries()) {
    const [top, bottom] = [y.snap(row), y.snap(row + 1)];
    /** @type {number[] | undefined} */
    let last;
    for (let i = seek(steps, x.low), step; top < bottom && (step = steps[i]) && step.start < x.high; i++) {
      const [left, right] = [x.snap(step.start), x.snap(step.end)];
      const shade = shades[Math.round(((step.value - scale.low) / (scale.high - scale.low || 1)) * (colors.length - 1))];
      if (left === right) continue;
      if (last && last === shade?.at(-1) && last[2] === left) last[2] = last[4] = right;
      else shade?.push((last = corners(left, top, right, bottom)));
    }
  }
  drawing.pen = { clip: area };
  if (!scale.names) drawing.fill(rule, [corners(...area)]);
  for (const [i, color] of colors.entries()) {
    drawing.pen = { clip: area, series: scale.names?.slice(i, i + 1) };
    drawing.fill(color, shades[i] ?? []);
  }
}

/**
 * Among few spans, none is too small to see. Among many that would make the nodes look
 * busier than they were, so a pixel shows what ran at its middle.
 * @param {Drawing} drawing @param {Frame} frame @param {Layer} layer @param {boolean} few
 */
function spans(drawing, { x, y }, layer, few) {
  /** @type {[number[][], number[][], number[][], [string, number, number][]]} */
  const [bright, dim, borders, labels] = [[], [], [], []];
  for (const span of layer.spans) {
    const found = chosen.found?.has(span);
    const least = few || found || layer.color === red ? 1 : 0;
    for (const [start, end, from, to] of span.boxes) {
      if (end < x.low || start > x.high || to <= y.low || from >= y.high) continue;
      const [left, top] = [x.snap(start), y.snap(from)];
      const [wide, tall] = [Math.max(x.snap(end) - left, least), Math.max(y.snap(to) - top, least)];
      if (!wide || !tall) continue;
      const box = corners(left, top, left + wide, top + tall);
      (found === false ? dim : bright).push(box);
      if (wide > 3 && tall > 2) borders.push(box);
      if (tall >= 13 && found !== false && wide > 30 && wide > widthOf(span.label, { size: 11 }) + 8)
        labels.push([span.label, left + 4, top + tall / 2]);
    }
  }
  drawing.fill(layer.color, bright);
  drawing.fill(faded(grey, 0.25), dim);
  drawing.stroke("#00000066", 0.6, borders);
  // Green tells how light a colour looks. The style sheet leaves these two inks alone.
  const color = parseInt(layer.color.slice(3, 5), 16) > 0x70 ? "#000000ff" : "#fefefeff";
  for (const label of labels) drawing.write(...label, color, { size: 11 });
}

/** Rings a span's boxes and joins them. @param {Drawing} drawing @param {Frame} frame @param {Span} span */
function outline(drawing, { x, y }, span) {
  const boxes = span.boxes.filter(([start, end]) => end >= x.low && start <= x.high);
  const paths = boxes
    .filter((box) => box[3] > y.low && box[2] < y.high)
    .map(([start, end, top, bottom]) => corners(x.snap(start), y.snap(top), x.snap(end), y.snap(bottom)));
  const [first, last] = [boxes[0], boxes.at(-1)];
  if (first && last) paths.push([x.snap(first[0]), y.snap(first[2]), x.snap(last[0]), y.snap(last[3])]);
  drawing.stroke(paper, 4, paths);
  drawing.stroke(ink, 2, paths);
}

/** @param {Drawing} drawing @param {Frame} frame @param {Line} line */
function stairs(drawing, { x, y }, { steps, color, shape, width }) {
  /** @type {[number[][], number[][]]} */
  const [runs, ranges] = [[], []];
  let [column, least, most] = [-1, 0, 0];
  for (let i = seek(steps, x.low), step; (step = steps[i]) && step.start < x.high; i++) {
    const [left, right] = [x.at(Math.max(step.start, x.low)), x.at(Math.min(step.end, x.high))];
    if (!runs.length || step.start > (steps[i - 1]?.end ?? 0)) runs.push([]);
    const [run = [], level] = [runs.at(-1), y.at(step.value)];
    // A step that is too short to see, and no higher or lower than others in its column, adds nothing.
    if (Math.floor(4 * right) !== column || !run.length) [column, least, most] = [Math.floor(4 * right), Infinity, -Infinity];
    if (level < least || level > most || (steps[i + 1]?.start ?? Infinity) > step.end || Math.floor(4 * x.at(steps[i + 1]?.end ?? 0)) !== column)
      run.push(left, level, right, level);
    [least, most] = [Math.min(least, level), Math.max(most, level)];
    // A peak narrower than a dot would otherwise fade from view.
    if (step.low < step.high) ranges.push(corners(left, y.at(step.high), Math.max(right, left + 0.8), y.at(step.low)));
  }
  if (shape === block)
    drawing.fill(
      faded(color, 0.12),
      runs.map((run) => [run[0] ?? 0, y.at(0), ...run, run.at(-2) ?? 0, y.at(0)]),
    );
  drawing.fill(faded(color, 0.35), ranges);
  drawing.stroke(color, width, runs, shape);
}

/** @param {Drawing} drawing @param {Frame} frame @param {Point} point */
function marker(drawing, { x, y }, point) {
  const [across, down] = [x.at(point.x.value), y.at(point.y.value)];
  if (point.shape === block) drawing.fill(point.color, [corners(x.at(0), down - 7, across, down + 7)]);
  else drawing.sample(point, across, down);
  const whiskers = [];
  if (point.x.low < point.x.high) whiskers.push([x.snap(point.x.low), down, x.snap(point.x.high), down]);
  if (point.y.low < point.y.high) whiskers.push([across, y.snap(point.y.low), across, y.snap(point.y.high)]);
  drawing.stroke(point.shape === block ? ink : faded(point.color, 0.6), 1.1, whiskers);
  if (point.flagged) drawing.sample({ color: red, shape: ring }, across, down);
}

/**
 * Writes each caption clear of the markers and the other captions, where its line is
 * shortest and crosses least. Zoomed to a few points, it names them all.
 * @param {Drawing} drawing @param {Frame} frame @param {Point[]} points
 */
function captions(drawing, { plot, x, y, area }, points) {
  /** @type {(across: number, down: number, half: number) => Rect} */
  const square = (across, down, half) => [across - half, down - half, across + half, down + half];
  const taken = points.map((point) => square(x.at(point.x.value), y.at(point.y.value), 5));
  /** @type {(a: Rect, gap?: number) => boolean} */
  const touches = (a, gap = 0) => taken.some((b) => a[0] - gap < b[2] && b[0] < a[2] + gap && a[1] - gap < b[3] && b[1] < a[3] + gap);
  const all = (x.zoomed || y.zoomed) && points.length <= 16 && plot.points?.some((point) => point.caption);
  for (const point of points.filter((each) => all || each.caption)) {
    const text = fitted(point.caption || point.name, (area[2] - area[0]) * 0.7);
    const [across, down, wide] = [x.at(point.x.value), y.at(point.y.value), widthOf(text) + 4];
    /** @type {{cost: number, place: Rect, line: Rect[], end: number[]} | undefined} */
    let best;
    for (let reach = 16; reach < Math.min(best?.cost ?? Infinity, 160); reach += 12) {
      for (const angle of slants) {
        const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
        const [endX, endY] = [across + reach * cos, down + reach * sin];
        const left = cos < 0 ? endX - wide : endX;
        /** @type {Rect} */
        const place = [left, endY - 7, left + wide, endY + 7];
        if (left < area[0] || place[1] < area[1] || place[2] > area[2] || place[3] > area[3] || touches(place, 5)) continue;
        const line = Array.from({ length: Math.ceil((reach - 8) / 4) }, (_, i) => square(across + (8 + 4 * i) * cos, down + (8 + 4 * i) * sin, 0));
        const cost = reach + 40 * line.filter((on) => touches(on)).length;
        if (!best || cost < best.cost) best = { cost, place, line, end: [endX, endY] };
      }
    }
    if (!best) continue;
    drawing.stroke(ink, 0.7, [[across, down, ...best.end]]);
    drawing.fill(faded(paper, 0.8), [corners(...best.place)]);
    drawing.write(text, best.place[0] + 2, best.place[1] + 7);
    taken.push(best.place, ...best.line);
  }
}
