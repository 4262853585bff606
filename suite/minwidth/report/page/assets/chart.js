// Until some are chosen, a chart draws only as many activations as can be told apart.
const [MOST_CURVES, MOST_LISTED] = [8, 20];
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a4fa3", "#666666", "#8c564b"];
const SYMBOLS = [["circle", "●"], ["square", "■"], ["diamond", "◆"], ["triangle-up", "▲"], ["triangle-down", "▼"]];

// A series as a trace with the k-th look, and its entry in the legend.
// In a `listed` chart the names are on the y axis, so all series look alike.
function styled({ activation, hollow, ...trace }, k, listed) {
  const [color, [symbol, glyph]] = listed ? [COLOURS[0], SYMBOLS[0]] : [COLOURS[k % COLOURS.length], SYMBOLS[k % SYMBOLS.length]];
  const marker = { color, size: 8, symbol: hollow?.map((isHollow) => (isHollow ? `${symbol}-open` : symbol)) ?? symbol };
  const key = made("li", { textContent: activation });
  key.prepend(made("span", { textContent: `${glyph} `, style: `color: ${color}` }));
  const look = { mode: "lines+markers", marker, line: { color, width: 1.5 }, hoverlabel: { namelength: -1 } };
  if (trace.error_y) trace.error_y = { ...trace.error_y, color, thickness: 1.5, width: 3 };
  return { key, trace: { ...look, ...trace, name: escaped(activation) } };
}

function floorBar({ width, error, label, binds }, names) {
  const bound = names.filter((name) => binds.includes(name));
  const whom = bound.length === names.length ? "all of these" : bound.join(", ") || "none of these";
  return {
    key: made("li", { textContent: `▬ ${label}: binds ${whom}` }),
    trace: { x: [width - 0.2, width + 0.2], y: [error, error], mode: "lines", line: { color: "black", width: 3 }, name: label },
  };
}

// The ticks of a log axis, so that about `most` labels fit. A short range keeps Plotly's own ticks,
// a few decades get 1, 2 and 5 in each ("D2"), and a long range gets whole decades.
function logStep(values, most) {
  const logs = values.filter((value) => value > 0).map(Math.log10);
  const decades = Math.max(...logs) - Math.min(...logs);
  if (!(decades > 0.7)) return { nticks: most };
  return { dtick: 3 * decades < most ? "D2" : Math.ceil(decades / most) };
}

function layoutOf({ xaxis, yaxis, rule, side_by_side: sideBySide }, traces, width, height) {
  const axis = { gridcolor: "#e6e8eb", automargin: true, zeroline: false, exponentformat: "e", minorloglabels: "complete", fixedrange: true };
  const ticks = ({ type }, key, most) => (type === "log" ? logStep(traces.flatMap((trace) => trace[key]), Math.round(most)) : {});
  const line = { type: "line", x0: rule, x1: rule, yref: "paper", y0: 0, y1: 1, line: { dash: "dash", width: 1 } };
  return {
    xaxis: { ...axis, ...ticks(xaxis, "x", width / 90), ...structuredClone(xaxis) },
    yaxis: { ...axis, ...ticks(yaxis, "y", height / 45), ...structuredClone(yaxis) },
    shapes: rule === null ? [] : [line],
    margin: { l: 50, r: 15, t: 10, b: 45 },
    scattermode: sideBySide ? "group" : "overlay",
    scattergap: 0.7,
    showlegend: false,
    height,
  };
}

// Returns the function that draws the chart for a choice of activations.
function setUpChart(element, figures, chosen, everyName) {
  const [menu, place] = [element.querySelector("select"), element.querySelector(".figure")];
  let readerChoseView = false;

  // Until the reader takes the menu, it shows the first view that has the most chosen activations.
  function bestView() {
    const counts = figures.map(({ series }) => series.filter((each) => chosen.has(each.activation) && each.x.length).length);
    return counts.indexOf(Math.max(...counts));
  }

  function draw() {
    if (menu && !readerChoseView) menu.selectedIndex = bestView();
    const figure = figures[menu?.selectedIndex ?? 0];
    const listed = figure.yaxis.type === "category";
    const rank = ({ activation }) => (chosen.size ? [...chosen] : everyName).indexOf(activation);
    const all = listed ? figure.series : figure.series.toSorted((a, b) => rank(a) - rank(b));
    const picked = all.filter(({ activation }) => chosen.has(activation) || !activation);
    const series = chosen.size ? picked : all.slice(0, listed ? MOST_LISTED : MOST_CURVES);
    const names = series.map(({ activation }) => activation);
    const parts = [
      ...series.map((each, k) => styled(each, chosen.size ? Math.max(rank(each), 0) : k, listed)),
      ...figure.floors.map((floor) => floorBar(floor, names)),
    ];
    const keys = listed ? [] : parts.map(({ key }) => key);
    const note = chosen.size ? "" : `The first ${series.length} of ${all.length}; choose others at the top.`;
    const absent = [...chosen].filter((name) => !series.some((each) => each.activation === name && each.x.length));
    if (absent.length) keys.push(made("li", { textContent: `No data here for ${absent.join(", ")}.`, className: "note" }));
    if (note && series.length < all.length) keys.push(made("li", { textContent: note, className: "note" }));
    if (figure.note) keys.push(made("li", { textContent: figure.note, className: "note" }));
    element.querySelector(".legend").replaceChildren(...keys);
    const height = listed ? 70 + 20 * series.length : 400;
    place.style.height = `${height}px`;
    const traces = parts.map(({ trace }) => trace);
    Plotly.react(place, traces, layoutOf(figure, traces, place.clientWidth, height), { responsive: true, displayModeBar: false });
  }

  menu?.addEventListener("change", () => {
    readerChoseView = true;
    draw();
  });
  return draw;
}
