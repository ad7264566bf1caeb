// Sorts the page's tables, and saves them as CSV.

/** @param {HTMLTableElement} table */
function enliven(table) {
  const [heads, body] = [[...(table.tHead?.rows[0]?.cells ?? [])], table.tBodies[0]];
  if (!body) return;
  for (const [column, head] of heads.entries()) {
    const title = head.textContent ?? "";
    head.replaceChildren(
      button(
        title,
        () => {
          const sign = head.ariaSort === "ascending" ? -1 : 1;
          for (const other of heads) other.ariaSort = other !== head ? null : sign > 0 ? "ascending" : "descending";
          /** @param {HTMLTableRowElement} row */
          const text = (row) => partsOf(row.cells[column])[0];
          /** A figure that is not known comes last either way. @param {HTMLTableRowElement} row */
          const amount = (row) => (/^<?-?\d/.test(text(row)) ? sign * parseFloat(text(row).replace("<", "")) : Number.MAX_VALUE);
          body.append(
            ...[...body.rows].sort((a, b) =>
              head.matches(".number") ? amount(a) - amount(b) : sign * text(a).localeCompare(text(b), "en", { numeric: true }),
            ),
          );
        },
        `Sort by ${title || "name"}`,
      ),
    );
  }
  const name = table.caption?.textContent ?? table.closest("section")?.querySelector("h2")?.textContent ?? "table";
  table.parentElement?.after(
    html(
      "div",
      { className: "tools" },
      button("Save CSV", () => download(name, "csv", csv(heads, [...body.rows]))),
    ),
  );
}

/** Returns a cell's text, its margin, the smaller text below it and that text's margin. @param {HTMLTableCellElement | undefined} cell @returns {[string, string, string, string]} */
function partsOf(cell) {
  const below = cell?.querySelector("small")?.textContent ?? "";
  const text = cell?.firstChild?.textContent ?? "";
  if (!cell?.matches(".number")) return [text, "", below, ""];
  const [value = "", margin = ""] = text.replace(/(?<=\d),(?=\d{3})/g, "").split(/\s*±\s*/);
  const [, change, spread = ""] = /^\+?(-?[\d.]+)(?:\s*±\s*([\d.]+))? %$/.exec(below) ?? [];
  return [value, margin, change ?? below, spread];
}

/** Gives each part of a cell a column of its own, so that numbers arrive as numbers. @param {HTMLTableCellElement[]} heads @param {HTMLTableRowElement[]} rows */
function csv(heads, rows) {
  const columns = heads.flatMap((head, column) => {
    const cells = rows.map((row) => partsOf(row.cells[column]));
    const below = rows.some((row) => / %$/.test(row.cells[column]?.querySelector("small")?.textContent ?? "")) ? " change (%)" : " note";
    return ["", " ±", below, `${below} ±`]
      .map((suffix, part) => [`${head.textContent || "name"}${suffix}`, ...cells.map((cell) => cell[part] ?? "")])
      .filter((texts, part) => part === 0 || texts.slice(1).some(Boolean));
  });
  /** An apostrophe keeps a spreadsheet from taking text for a formula. @param {string} text */
  const quoted = (text) => (/^-?[\d.]*$/.test(text) ? text : `"${/^[' ]*[=+\-@\t\r\n]/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`);
  return `\ufeff${[heads, ...rows].map((_, row) => `${columns.map((texts) => quoted(texts[row] ?? "")).join(",")}\r\n`).join("")}`;
}
