// DataTables sorts, filters and pages each table. Its rows hold only their number, `row`, and
// every value is looked up in the columns that grids.py wrote.

const PAGE_LENGTHS = [15, 50, 500];

// Blank cells come last, whichever way a column is sorted.
function blanksLast(sign) {
  return (a, b) => {
    if (a === "" || b === "") return (a === "") - (b === "");
    if (typeof a === "string") return sign * collator.compare(a, b);
    return a === b ? 0 : sign * (a - b);
  };
}

// The library, once it has our order and our filter.
function extended(DataTable) {
  DataTable.type("cell", { order: { asc: blanksLast(1), desc: blanksLast(-1) } });
  DataTable.ColumnControl.content.filter = FILTER_CONTROL;
  return DataTable;
}

function columnOptions(column, filter, draw) {
  const { title, kind, higher_is_better: descending, shades } = column;
  const controls = [
    // The whole heading sorts, so this button only takes the focus and shows the order.
    { extend: "orderStatus", text: escaped(`Sort by ${title}`) },
    { extend: "dropdown", icon: "search", text: escaped(`Filter ${title}`), content: [{ extend: "filter", source: () => ({ column, filter, draw }) }] },
  ];
  return {
    title: escaped(title),
    type: "cell",
    className: kind === "number" ? "dt-right" : "dt-left",
    orderable: kind !== "curve",
    orderSequence: descending ? ["desc", "asc"] : ["asc", "desc"],
    columnControl: kind === "curve" ? [] : controls,
    data: "row",
    render(row, purpose) {
      if (purpose === "display") return cellHtml(column, row);
      if (purpose === "filter") return ""; // DataTables would read a text to search as HTML
      return valueAt(column, row) ?? "";
    },
    createdCell(cell, row) {
      const shade = shades?.[row] ?? null;
      if (shade !== null) cell.style.background = `color-mix(in srgb, #f0954a ${100 * shade}%, #dcebf9)`;
      if (kind !== "number" && cell.textContent.length > 40) cell.classList.add("long");
    },
  };
}

function download(name, text) {
  made("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: name }).click();
}

// Returns the function that draws the table for a choice of activations.
function setUpTable(DataTable, element, grids, chosen) {
  const find = (selector) => element.querySelector(selector);
  const [menu, section] = [find("select"), element.closest("section")];
  let [filters, grid, shown, table, tests] = [filterStore(), null, [], null, []];
  // The reader's order, by the columns' titles, so that it outlives a table.
  let sorted = [];

  const filterOf = (column) => filters(column, grid.unit);
  const sortOf = (order) => order.map(([k, direction]) => [shown[k].title, direction]);
  const orderOf = (sort) => sort.map(([title, direction]) => [shown.findIndex((each) => each.title === title), direction]).filter(([k]) => k >= 0);

  function showStatus() {
    const { recordsDisplay: kept, recordsTotal: total } = table.page.info();
    const complaints = tests.flatMap((test) => test.complaints);
    const names = grid.columns[0].values;
    const absent = [...chosen].filter((name) => !names.includes(name));
    if (absent.length) complaints.push(`No rows here for ${absent.join(", ")}.`);
    // This line is always on the screen with its table, however far that is scrolled sideways.
    if (!kept) complaints.push("No row passes the filters and the choice at the top.");
    const textContent = [`${kept.toLocaleString("en")} of ${total.toLocaleString("en")} rows.`, ...complaints].join(" ");
    Object.assign(find("[role=status]"), { textContent, className: kept ? "" : "empty" });
    find(".clear").hidden = !shown.map(filterOf).some(isSet);
  }

  function draw() {
    tests = shown.map((column) => testOf(column, filterOf(column)));
    table.draw();
  }

  function open() {
    // A table that lacks the sorted column has no order, and the next one may have that column.
    if (table?.order().length) sorted = sortOf(table.order());
    const pageLength = table?.page.len() ?? PAGE_LENGTHS[0];
    table?.destroy(true);
    tests = [];
    grid = grids[menu?.selectedIndex ?? 0];
    const names = grid.columns[0].values;
    const node = made("table", { ariaLabel: section.querySelector("h2").textContent });
    shown = grid.columns.filter((column) => column.shown);
    node.createTHead().insertRow().append(...shown.map(() => made("th", { scope: "col" })));
    const paging = names.length > PAGE_LENGTHS[0];
    find(".about").textContent = grid.note;
    find(".grid").replaceChildren(node);
    table = new DataTable(node, {
      data: names.map((_, row) => ({ row })),
      columns: shown.map((column) => columnOptions(column, filterOf(column), draw)),
      order: orderOf(sorted),
      orderDescReverse: false,
      ordering: { indicators: false },
      autoWidth: false,
      paging,
      pageLength,
      lengthMenu: PAGE_LENGTHS,
      layout: { topStart: null, topEnd: null, bottomStart: paging ? "pageLength" : null, bottomEnd: paging ? "paging" : null },
      language: { lengthMenu: "_MENU_ rows a page" },
    });
    table.search.fixed("filters", (_, { row }) => (!chosen.size || chosen.has(names[row])) && tests.every((test) => test.passes(row)));
    table.on("draw", showStatus);
  }

  menu?.addEventListener("change", () => {
    open();
    draw();
  });
  find(".clear").onclick = () => {
    filters = filterStore();
    open();
    draw();
    find(".download").focus();
  };
  find(".download").onclick = () => {
    const rows = table.rows({ search: "applied" }).data().toArray();
    download(`minwidth-${section.id}.csv`, csvOf(grid.columns, rows.map(({ row }) => row)));
  };
  open();
  return draw;
}
