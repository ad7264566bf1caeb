// Lays a chart out for a width: its heading, its legend and the axes of its plots.

/** Where a plot is. @typedef {{plot: Plot, x: Scale, y: Scale, area: Rect}} Frame */

const edge = 14;

/** @param {Chart} chart @param {number} width */
function layOut(chart, width) {
  const drawing = new Drawing(width);
  const first = chart.plots[0];
  const time = first?.x.zoom === "time" ? new Scale(first.x, 0, 1) : undefined;
  const crowded = chart.y.names && new Scale(chart.y, 0, 1).size > chart.height ? "Zoom in to see every node." : "";
  const subtitle = `${time?.zoomed ? `From ${time.label(time.low)} to ${time.label(time.high)}.` : chart.subtitle} ${chart.note} ${crowded}`;
  drawing.write(chart.mark, width - edge, 20, "#9a5b00ff", { bold: true, align: 1 });
  let top = paragraph(drawing, chart.title, 1, width - widthOf(chart.mark, { bold: true }) - 3 * edge, ink, { size: 15, bold: true });
  top = legend(drawing, chart.keys ?? [], paragraph(drawing, subtitle, top + 3, width - 2 * edge, muted, {})) + 20;

  // Charts of time have one gutter, so that an instant is at one place in each.
  const names = time ? [] : (chart.y.names ?? []);
  const gutter = Math.round(clamp(widest(names) + edge + 7, width < 560 ? 78 : 112, width / 3));
  const fit = clamp(Math.floor((width - gutter) / 225), 1, chart.plots.length);
  const columns = Math.ceil(chart.plots.length / Math.ceil(chart.plots.length / fit));
  const wide = Math.floor((width - gutter) / columns);
  /** @type {Frame[]} */
  const frames = [];
  for (const [i, plot] of chart.plots.entries()) {
    const left = gutter + wide * (i % columns);
    if (left === gutter) top += (i ? chart.height + 52 : 0) + (plot.title ? 18 : 0);
    // Notes that would crowd the marks out are left to the tip.
    const notes = widest(plot.notes ?? []);
    const [right, bottom] = [left + wide - 24 - (notes < wide / 2 ? Math.ceil(notes) : 0), top + chart.height];
    const y = chart.y.names ? new Scale(chart.y, top, bottom) : new Scale(chart.y, bottom, top);
    /** @type {Frame} */
    const frame = { plot, x: new Scale(plot.x, left, right), y, area: [left, top, right, bottom] };
    axes(drawing, frame, left === gutter);
    if (notes < wide / 2) plot.notes?.forEach((note, row) => drawing.write(note, right + 8, y.at(row + 0.5)));
    marks(drawing, frame);
    frames.push(frame);
  }
  drawing.height = Math.ceil(top + chart.height + 46);
  return { drawing, frames };
}

/** @param {string[]} texts */
function widest(texts) {
  return Math.max(0, ...texts.map((text) => widthOf(text)));
}

/**
 * Writes a text in lines below a height, and returns that of the last.
 * @param {Drawing} drawing @param {string} text @param {number} y @param {number} room @param {string} color @param {Lettering} lettering
 */
function paragraph(drawing, text, y, room, color, lettering) {
  /** @type {string[]} */
  const lines = [];
  for (const word of text.split(" ").filter(Boolean)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && widthOf(longer, lettering) <= room) lines[lines.length - 1] = longer;
    else lines.push(fitted(word, room, lettering));
  }
  for (const line of lines) drawing.write(line, edge, (y += (lettering.size ?? 12) + 4), color, lettering);
  return y;
}

/** Draws keys in rows below a height, and returns that of the last. @param {Drawing} drawing @param {Key[]} keys @param {number} y */
function legend(drawing, keys, y) {
  let x = Infinity;
  for (const key of keys) {
    const label = fitted(key.name, 260);
    if (!label) {
      x = Infinity;
      continue;
    }
    if (x + 22 + widthOf(label) > drawing.width - edge) [x, y] = [edge, y + 20];
    drawing.pen = { key: key.name };
    drawing.sample(key, x + 8, y);
    drawing.write(label, x + 22, y);
    x += widthOf(label) + 38;
  }
  drawing.pen = {};
  return y;
}

/** @param {Drawing} drawing @param {Frame} frame @param {boolean} first whether it is the first of its row */
function axes(drawing, { plot, x, y, area: [left, top, right, bottom] }, first) {
  const across = x.ticks(Math.max(widthOf(x.label(x.high, x.size / 10)) + 16, Math.min((right - left) / 6, 70)));
  const up = y.ticks(y.axis.names ? 14 : 30);
  drawing.stroke(
    rule,
    1,
    across.map(({ at }) => [at, top, at, bottom + 4]),
  );
  if (!y.axis.names)
    drawing.stroke(
      rule,
      1,
      up.map(({ at }) => [left, at, right, at]),
    );
  else if (y.at(1) - y.at(0) >= 14) {
    const stripes = up.map(({ at }) => Math.floor(y.value(at))).filter((row) => row % 2 === 0);
    drawing.fill(
      faded(rule, 0.5),
      stripes.map((row) => corners(first ? edge + 10 : left, y.snap(row), right, y.snap(row + 1))),
    );
  }
  drawing.stroke(grey, 1, [[left, bottom + 0.5, right, bottom + 0.5]]);
  for (const { at, text } of across) drawing.write(text, Math.min(at, drawing.width - widthOf(text) / 2 - 2), bottom + 14, muted, { align: 0.5 });
  drawing.write(fitted(x.axis.label, right - left + 40), (left + right) / 2, bottom + 32, ink, { align: 0.5 });
  drawing.write(fitted(plot.title, right - left, { bold: true }), left, top - 12, ink, { bold: true });
  if (!first) return;
  const room = y.axis.names ? left - (y.axis.label ? 26 : edge) : Infinity;
  for (const { at, text } of up) drawing.write(fitted(text, room), left - 6, at, muted, { align: 1 });
  drawing.write(y.axis.label, 12, (top + bottom) / 2, ink, { align: 0.5, upright: true });
}
