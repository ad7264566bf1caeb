// A drawing is a list of polygons and texts, which is written as SVG or as PDF.

/** @typedef {[left: number, top: number, right: number, bottom: number]} Rect */
/** @typedef {{color: string, clip?: Rect, series?: string[], key?: string}} Paint */
/** Each path is x, y, x, y and so on. With no width, they are filled. @typedef {Paint & {paths: number[][], width?: number, dashed?: boolean}} Outline */
/** @typedef {{size?: number, bold?: boolean, align?: number, upright?: boolean}} Lettering */
/** @typedef {Paint & Lettering & {text: string, x: number, y: number}} Writing */

const [ink, muted, grey, rule, red, paper] = ["#1c2430ff", "#5b6675ff", "#a9b1bcff", "#e4e7ecff", "#c62828ff", "#ffffffff"];
const [block, solid, dashed, ring] = [0, 1, 2, 9];
/** The markers: their corners, the part of a turn to the first, and the radii that the corners take in turn. @type {Record<number, Rect>} */
const polygons = {
  3: [24, 0, 4.5, 4.5],
  4: [4, 0.125, 5.8, 5.8],
  5: [3, 0, 6.2, 6.2],
  6: [4, 0, 5.8, 5.8],
  7: [3, 0.5, 6.2, 6.2],
  8: [10, 0, 7, 3],
  9: [24, 0, 8, 8],
};
/** These have the same widths. */
const typeface = "Liberation Sans, Arial, Helvetica, sans-serif";
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
let clips = 0;

class Drawing {
  /** @param {number} width */
  constructor(width, height = 0) {
    this.width = width;
    this.height = height;
    /** @type {(Outline | Writing)[]} */
    this.items = [];
    /** What the next items have in common. @type {Partial<Paint>} */
    this.pen = {};
  }

  /** @param {string} color @param {number[][]} paths */
  fill(color, paths) {
    if (paths.length) this.items.push({ ...this.pen, color, paths });
  }

  /** @param {string} color @param {number} width @param {number[][]} paths */
  stroke(color, width, paths, shape = solid) {
    if (paths.length) this.items.push({ ...this.pen, color, paths, width, dashed: shape === dashed });
  }

  /**
   * Centres a line of text on a height. Its align is the share of it that is before x.
   * @param {string} text @param {number} x @param {number} y @param {Lettering} lettering
   */
  write(text, x, y, color = ink, lettering = {}) {
    if (text) this.items.push({ ...this.pen, ...lettering, color, x, y, text: text.replace(/[\p{Cc}\ufffe\uffff]/gu, " ") });
  }

  /** Draws a marker, or a piece of a line or an area. @param {{color: string, shape: number}} key @param {number} x @param {number} y */
  sample({ color, shape }, x, y) {
    if (shape === block) return this.fill(color, [corners(x - 7, y - 5, x + 7, y + 5)]);
    const [count, turn, ...radii] = polygons[shape] ?? [];
    if (!count) return this.stroke(color, 2, [[x - 8, y, x + 8, y]], shape);
    const outline = Array.from({ length: count + 1 }, (_, i) => {
      const [angle, radius] = [2 * Math.PI * ((turn ?? 0) + i / count), radii[i % 2] ?? 0];
      return [x + radius * Math.sin(angle), y - radius * Math.cos(angle)];
    });
    if (shape === ring) this.stroke(color, 1.2, [outline.flat()]);
    else this.fill(color, [outline.flat()]);
  }

  /** On the page, the style sheet may replace a colour and the pointer may pick a series. @param {boolean} onPage */
  svg(onPage) {
    const { width, height } = this;
    const svg = node("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": typeface, "stroke-linejoin": "round" });
    if (!onPage) svg.append(node("rect", { width, height, fill: "#fff" }));
    /** @type {Map<Rect | undefined, SVGElement>} */
    const groups = new Map([[undefined, svg]]);
    for (const item of this.items) {
      if (item.clip && !groups.has(item.clip)) {
        const id = `clip${clips++}`;
        svg.appendChild(node("clipPath", { id })).append(node("path", { d: trace([corners(...item.clip)]) }));
        groups.set(item.clip, svg.appendChild(node("g", { "clip-path": `url(#${id})` })));
      }
      const element = "text" in item ? textNode(item) : node("path", { d: trace(item.paths) });
      const property = "width" in item ? "stroke" : "fill";
      if ("width" in item) set(element, { fill: "none", "stroke-width": item.width ?? 1, "stroke-dasharray": item.dashed ? "6 4" : "none" });
      const color = item.color.slice(0, 7);
      set(element, { [property]: color, [`${property}-opacity`]: opacity(item.color) });
      if (onPage) {
        element.style[property] = `var(--c${color.slice(1)}, ${color})`;
        if (item.series) element.dataset.series = item.series.join("\n");
        if (item.key) element.dataset.key = item.key;
      }
      groups.get(item.clip)?.append(element);
    }
    return svg;
  }

  /** Returns one page of vectors, a point to a pixel, with its text in Helvetica. */
  pdf() {
    const alphas = new Set(this.items.map((item) => item.color.slice(7)));
    const states = [...alphas].map((alpha) => `/A${alpha}<</ca ${opacity(`#000000${alpha}`)}/CA ${opacity(`#000000${alpha}`)}>>`);
    const fonts = ["Helvetica", "Helvetica-Bold"].map((name, i) => `/F${i}<</Type/Font/Subtype/Type1/BaseFont/${name}/Encoding/WinAnsiEncoding>>`);
    const content = `1 0 0 -1 0 ${this.height} cm 1 j\n${this.items.map(pdfItem).join("\n")}`;
    const objects = [
      "<</Type/Catalog/Pages 2 0 R>>",
      "<</Type/Pages/Kids[3 0 R]/Count 1>>",
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 ${this.width} ${this.height}]/Contents 4 0 R/Resources<</Font<<${fonts.join("")}>>/ExtGState<<${states.join("")}>>>>>>`,
      `<</Length ${content.length}>>\nstream\n${content}\nendstream`,
    ];
    let [file, index] = ["%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"];
    for (const [i, object] of objects.entries()) {
      index += `${String(file.length).padStart(10, "0")} 00000 n \n`;
      file += `${i + 1} 0 obj\n${object}\nendobj\n`;
    }
    return `${file}${index}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF\n`;
  }
}

/** @param {Writing} item */
function textNode({ text, x, y, size = 12, bold, align = 0, upright }) {
  const element = node("text", {
    x: tenths(x),
    y: tenths(y + size / 3),
    "font-size": size,
    "text-anchor": ["start", "middle", "end"][align * 2] ?? "",
  });
  if (bold) set(element, { "font-weight": "bold" });
  if (upright) set(element, { transform: `rotate(-90 ${x} ${y})` });
  element.textContent = text;
  return element;
}

/** @param {Outline | Writing} item */
function pdfItem(item) {
  /** @param {number[][]} paths */
  const lines = (paths) => paths.map((path) => path.map((v, i) => `${tenths(v)}${i % 2 ? (i > 1 ? " l" : " m") : ""}`).join(" ")).join("\n");
  const rgb = [1, 3, 5].map((i) => (parseInt(item.color.slice(i, i + 2), 16) / 255).toFixed(3)).join(" ");
  const start = `q /A${item.color.slice(7)} gs ${rgb} rg ${rgb} RG ${item.clip ? `${lines([corners(...item.clip)])} W n` : ""}`;
  if ("paths" in item) return `${start} ${item.width ?? 0} w ${item.dashed ? "[6 4] 0 d" : ""} ${lines(item.paths)} ${item.width ? "S" : "f"} Q`;
  const { text, x, y, size = 12, bold, align = 0, upright } = item;
  const place = `${upright ? "0 -1 -1 0" : "1 0 0 -1"} ${tenths(x)} ${tenths(y)} cm 1 0 0 1 ${tenths(-align * widthOf(text, item))} ${tenths(-size / 3)} cm`;
  const codes = [...text.replace(/[^ -ÿ]/gu, (letter) => letter.normalize("NFKC"))].map((letter) => letter.charCodeAt(0));
  return `${start} ${place} ${codes.some((code) => code > 255) ? pdfStencil(item) : `BT /F${bold ? 1 : 0} ${size} Tf <${hex(codes)}> Tj ET`} Q`;
}

/** Returns a fine bitmap of a text whose letters Helvetica lacks. @param {Writing} item */
function pdfStencil(item) {
  const [fine, size] = [8, item.size ?? 12];
  const [width, height] = [fine * Math.ceil(widthOf(item.text, item) + 1), fine * size * 2];
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(width, height).getContext("2d"));
  context.font = ruler.font;
  context.scale(fine, fine);
  context.fillText(item.text, 0, size * 1.5);
  const { data } = context.getImageData(0, 0, width, height);
  const bytes = Array.from({ length: (width * height) / 8 }, (_, i) =>
    [0, 1, 2, 3, 4, 5, 6, 7].reduce((byte, bit) => 2 * byte + Number((data[32 * i + 4 * bit + 3] ?? 0) < 128), 0),
  );
  return `${width / fine} 0 0 ${2 * size} 0 ${-size / 2} cm BI /IM true /W ${width} /H ${height} /BPC 1 /F /AHx ID ${hex(bytes)}> EI`;
}

/** @param {number[]} bytes */
function hex(bytes) {
  return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {number[][]} paths */
function trace(paths) {
  return paths.map((path) => `M${path.map(tenths).join(" ")}`).join("");
}

/** @param {number} value */
function tenths(value) {
  return Math.round(value * 10) / 10;
}

/** @param {Rect} rect */
function corners(...[left, top, right, bottom]) {
  return [left, top, right, top, right, bottom, left, bottom, left, top];
}

/** @param {string} color */
function opacity(color) {
  return (parseInt(color.slice(7), 16) / 255).toFixed(2);
}

/** @param {string} color @param {number} share */
function faded(color, share) {
  return color.slice(0, 7) + hex([Math.round(255 * share)]);
}

/** @param {string} text @param {Lettering} lettering */
function widthOf(text, { size = 12, bold } = {}) {
  ruler.font = `${bold ? "bold" : ""} ${size}px ${typeface}`;
  return ruler.measureText(text).width;
}

/** Shortens a text to a width. It drops the middle, since names tend to differ at their ends. @param {string} text @param {number} room @param {Lettering} [lettering] */
function fitted(text, room, lettering) {
  const letters = [...text];
  for (let keep = Math.min(letters.length, 200) >> 1; keep > 0 && widthOf(text, lettering) > room; keep--) {
    text = `${letters.slice(0, keep).join("")}…${letters.slice(-keep).join("")}`;
  }
  return text;
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function node(tag, attributes) {
  return set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

/** @template {Element} E @param {E} element @param {Record<string, string | number>} attributes */
function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}
