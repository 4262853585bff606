// The filter in each column's heading, built on DataTables' extension ColumnControl.
// Words get a list to tick, numbers a range, and sentences a search. A number with a verdict gets both.

const collator = new Intl.Collator("en", { numeric: true });

// Registers a filter that is typed into fields. `read` takes the fields, and returns `passes`, the
// test of a value, or null while the fields ask for nothing, and a `complaint` about their text.
function typedFilter(name, labels, read) {
  function init({ getColumn, _parents: buttons }) {
    const [table, place, column] = [this.dt(), this.idx(), getColumn()];
    const box = made("div", { className: "fields" });
    const fields = labels.map((textContent) =>
      box.appendChild(made("label", { textContent })).appendChild(made("input", { autocomplete: "off" })),
    );

    function apply() {
      const { passes, complaint } = read(fields);
      const rowPasses = (_, { row }) => valueAt(column, row) !== null && passes(valueAt(column, row));
      table.column(place).search.fixed(name, passes && rowPasses);
      for (const button of buttons) button.activeList(name, passes !== null);
      column.complaint = complaint;
    }

    box.oninput = () => {
      apply();
      table.draw();
    };
    table.on("cc-search-clear", (_, cleared) => {
      if (cleared !== place) return;
      for (const field of fields) field.value = "";
      apply();
    });
    return box;
  }
  DataTable.ColumnControl.content[name] = { defaults: {}, init };
}

// ColumnControl's own number filter has one bound, and matches no row when it cannot read it.
// This one has two. It leaves out a bound that it cannot read, and the table's status says so.
typedFilter("range", ["At least", "At most"], (fields) => {
  const [least, most] = [boundIn(fields[0]) ?? -Infinity, boundIn(fields[1]) ?? Infinity];
  const complaints = fields.map((field) => field.validationMessage).filter(Boolean);
  if (least > most) complaints.push(`No number is at least ${least} and at most ${most}.`);
  const isOpen = least === -Infinity && most === Infinity;
  return { passes: isOpen ? null : (value) => least <= value && value <= most, complaint: complaints.join(" ") };
});

typedFilter("contains", ["Contains"], ([field]) => {
  const part = field.value.trim().toLowerCase();
  return { passes: part ? (value) => String(value).toLowerCase().includes(part) : null, complaint: "" };
});

// The field's number, or null. A comma is refused, as it may mark decimals, thousands or a list.
function boundIn(field) {
  const text = field.value.trim().replaceAll("−", "-");
  const isNumber = !Number.isNaN(Number(text));
  field.setCustomValidity(isNumber ? "" : `“${text}” is left out: write one number, such as 0.05, 2000 or 1e-4.`);
  return isNumber && text ? Number(text) : null;
}

// The distinct words by which a column can be filtered, and each row's place among them.
// DataTables is given the places and not the words, as it would read those as HTML.
function wordsOf({ kind, values, tags }) {
  const cells = tags ?? (kind === "text" ? values : null);
  if (!cells) return null;
  const texts = cells.map((cell) => String(cell ?? ""));
  const words = [...new Set(texts)].sort(collator.compare);
  const places = new Map(words.map((word, place) => [word, String(place)]));
  return { words, placeAt: (row) => places.get(texts[row]) };
}

function filtersOf(column, words) {
  // DataTables makes deep copies of its options, so the column is passed as a function.
  const typed = { number: "range", prose: "contains" }[column.kind];
  const filters = typed ? [{ extend: typed, getColumn: () => column }] : [];
  if (words) {
    const options = words.map((word, place) => ({ label: escaped(word) || "(blank)", value: String(place) }));
    filters.push({ extend: "searchList", options, search: words.length > 8, select: words.length > 3 });
  }
  return filters;
}
