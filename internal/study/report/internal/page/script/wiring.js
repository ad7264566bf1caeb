// Brings the page's figures and tables to life.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function html(tag, properties, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return Object.assign(element, properties);
}

/** @param {string} label @param {() => void} onclick */
function button(label, onclick, title = "") {
  return html("button", { onclick, title }, label);
}

/** @param {string} title @param {string} extension @param {string} content */
function download(title, extension, content) {
  const name = `${title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-")}.${extension}`;
  html("a", { href: URL.createObjectURL(new Blob([content])), download: name }).click();
}

document.querySelectorAll("table").forEach(enliven);

document.addEventListener("pointermove", (event) => {
  const target = /** @type {Element} */ (event.target);
  if (!target.matches(".chart")) highlight(target.getAttribute("data-key") ?? target.closest("tr")?.dataset.series ?? "");
});

const elements = [...document.querySelectorAll("figure")];
Promise.all(elements.map((element, id) => unpack(element.querySelector("script")?.textContent ?? "", id))).then((charts) => {
  for (const [i, element] of elements.entries()) if (charts[i]) figures.push(new Figure(element, charts[i]));
  for (const figure of figures) figure.draw();
  document.body.classList.add("drawn");
});
