// A table's cells, on the page and in its CSV. grids.py describes a column's fields.

const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
// DataTables and Plotly take HTML, so all text from the results passes through this first.
const escaped = (text) => made("p", { textContent: text }).innerHTML;

// JSON has no infinity, so a column of numbers holds it as text.
const INFINITIES = { inf: Infinity, "-inf": -Infinity };
function valueAt({ kind, values }, row) {
  return kind === "number" ? (INFINITIES[values[row]] ?? values[row]) : values[row];
}

const GROUPED = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });
function shownAs(value) {
  if (typeof value !== "number") return String(value ?? "");
  const size = Math.abs(value);
  if (size >= 1e8 || (size > 0 && size < 1e-3)) return value.toExponential(2);
  return GROUPED.format(size >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

// An activation's values at even steps around 0, as a small picture with the two axes.
function curveOf(text) {
  const [width, height, values] = [88, 40, text.split(" ").map(Number)];
  const finite = values.filter(Number.isFinite);
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const y = (value) => height - 2 - ((height - 4) * (value - low)) / (high - low || 1);
  const pen = (k) => (Number.isFinite(values[k - 1]) ? "L" : "M");
  const path = values.map((value, k) => (Number.isFinite(value) ? `${pen(k)}${(width * k) / (values.length - 1)} ${y(value)}` : ""));
  return `<svg width="${width}" height="${height}" role="img" aria-label="from ${values[0]} to ${values.at(-1)}">
    <path d="M${width / 2} 0V${height}M0 ${y(0) || 0}H${width}" stroke="#c8ced5"/>
    <path d="${path.join("")}" stroke="#0072b2" stroke-width="1.5"/></svg>`;
}

function cellHtml({ kind, values, texts }, row) {
  if (kind === "curve") return values[row] ? curveOf(values[row]) : "";
  return escaped(texts ? (texts[row] ?? "") : shownAs(values[row]));
}

// A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
function csvText(text) {
  const inert = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}

function csvCell({ kind, values }, row) {
  const value = values[row] ?? "";
  return kind === "number" || value === "" ? value : csvText(String(value));
}

function csvOf(columns, rows) {
  const titles = columns.map(({ title }) => csvText(title));
  const lines = rows.map((row) => columns.map((column) => csvCell(column, row)));
  return [titles, ...lines].map((line) => `${line.join(",")}\n`).join("");
}
