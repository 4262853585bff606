// The filter in each column's heading, built on DataTables' extension ColumnControl.
// Words get a list to tick, numbers a range, and sentences a search. A number with a verdict gets both.

const collator = new Intl.Collator("en", { numeric: true });

// What a reader has asked of each column, by its title. It outlives a table, so that it still holds
// when the section's menu shows another. Bounds hold only where the numbers have the same unit.
function filterStore() {
  const [onText, onNumbers] = [new Map(), new Map()];
  const kept = (map, key, blank) => map.get(key) ?? map.set(key, blank).get(key);
  return ({ title }, unit) => ({
    ...kept(onText, title, { search: { Contains: "" }, words: new Set() }),
    bounds: kept(onNumbers, JSON.stringify([title, unit]), { "At least": "", "At most": "" }),
  });
}
const isSet = ({ words, search, bounds }) => words.size > 0 || Object.values({ ...search, ...bounds }).some((text) => text.trim());

// The words by which a column's rows are ticked, or null.
const wordsOf = ({ kind, values, tags }) => (tags ?? (kind === "text" ? values : null))?.map((cell) => String(cell ?? "")) ?? null;

// A text as a number: null if it is empty, and NaN with a comma, which may mark decimals or thousands.
// A power such as 2^30 is read too, since cells show gains so.
function boundIn(text) {
  const [, sign, base, exponent] = text.replaceAll("−", "-").match(/^\s*([+-]?)([\d.]+)\s*\^\s*([+-]?[\d.]+)\s*$/) ?? [];
  if (base) return (sign === "-" ? -1 : 1) * Number(base) ** Number(exponent);
  return text.trim() ? Number(text.replaceAll("−", "-")) : null;
}

// The test of a row's number, and complaints about bounds. One that is no number is left out.
function testOf(column, filter) {
  const texts = column.kind === "number" ? Object.values(filter.bounds) : [];
  const complaints = texts.filter((text) => Number.isNaN(boundIn(text))).map((text) => `“${text.trim()}” is left out: write one number, such as 0.05, 2000, 1e-4 or 2^30.`);
  const [least = null, most = null] = texts.map(boundIn).map((bound) => (Number.isNaN(bound) ? null : bound));
  if (least !== null && most !== null && least > most) complaints.push(`No number is at least ${least} and at most ${most}.`);
  const [part, words] = [filter.search.Contains.trim().toLowerCase(), filter.words.size ? wordsOf(column) : null];

  function passes(row) {
    const value = valueAt(column, row);
    if (words && !filter.words.has(words[row])) return false;
    if (least !== null && (value === null || value < least)) return false;
    if (most !== null && (value === null || value > most)) return false;
    return !part || String(value ?? "").toLowerCase().includes(part);
  }
  return { passes, complaints };
}

function labelled(text, properties) {
  const label = made("label", { textContent: text });
  label.append(made("input", { autocomplete: "off", ...properties }));
  return label;
}

// Plain checkboxes, which Space ticks. The search narrows the list, and "Select all" takes what is left.
function tickList(words, ticked, changed) {
  const [list, search] = [made("div", { className: "ticks" }), labelled("Search", { oninput: show })];
  const found = () => words.filter((word) => word.toLowerCase().includes(search.control.value.trim().toLowerCase()));
  function show() {
    const tick = (word) => ({ target }) => {
      if (target.checked) ticked.add(word);
      else ticked.delete(word);
      changed();
    };
    list.replaceChildren(...found().map((word) => labelled(word || "(blank)", { type: "checkbox", checked: ticked.has(word), onchange: tick(word) })));
  }
  function button(textContent, act) {
    function onclick() {
      act();
      show();
      changed();
    }
    return made("button", { type: "button", textContent, onclick });
  }
  const buttons = made("p");
  buttons.append(button("Select all", () => found().forEach((word) => ticked.add(word))), " ", button("Select none", () => ticked.clear()));
  show();
  return [...(words.length > 8 ? [search] : []), ...(words.length > 3 ? [buttons] : []), list];
}

// DataTables makes deep copies of its options, so the column and its filter come from a function.
const FILTER_CONTROL = {
  defaults: {},
  init({ source, _parents: [opener] }) {
    const { column, filter, draw } = source();
    const texts = { number: filter.bounds, prose: filter.search }[column.kind] ?? {};
    const typed = (name) => ({ target }) => {
      texts[name] = target.value;
      changed();
    };
    const fields = Object.entries(texts).map(([name, value]) => labelled(name, { value, oninput: typed(name) }));
    const words = [...new Set([...(wordsOf(column) ?? []), ...filter.words])].sort(collator.compare);
    const box = made("div", { className: "fields" });
    box.append(...fields, ...(words.length ? tickList(words, filter.words, changed) : []));
    function changed() {
      opener.activeList("filter", isSet(filter));
      draw();
    }
    opener.activeList("filter", isSet(filter));
    return box;
  },
};
