// A section's charts and tables are unpacked and drawn when the reader comes near them, so that the
// first screen waits for none of them, and for neither library.

function unpacked(name) {
  const text = atob(document.getElementById(`packed-${name}`).textContent);
  const bytes = new Uint8Array(text.length).map((_, k) => text.charCodeAt(k));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream, { headers: { "Content-Type": "text/javascript" } });
}

function once(make) {
  let result;
  return () => (result ??= make());
}

const addressOf = async (name) => URL.createObjectURL(await unpacked(name).blob());
const loadDataTables = once(async () => extended((await import(await addressOf("datatables"))).default));
const loadPlotly = once(async () => {
  const src = await addressOf("plotly");
  await new Promise((onload, onerror) => document.head.append(made("script", { src, onload, onerror })));
});

// The sign of loading is a stop for Tab, so that the keyboard cannot pass a section that is not drawn.
// Its focus goes on to the first control that replaces it, or to the last if the reader came from below.
function handOver(sign, section, isFromBelow) {
  const hadFocus = document.activeElement === sign;
  sign.remove();
  if (!hadFocus) return;
  const controls = [...section.querySelectorAll("select, button")].filter((each) => each.checkVisibility() && each.tabIndex >= 0);
  (controls.at(isFromBelow ? -1 : 0) ?? section.querySelector(".skip") ?? section).focus({ preventScroll: !controls.length });
}

// Returns a list that gains the drawing function of each chart and table once that is on the page.
function drawWhenReached(chosen, activations, inPlace) {
  const drawings = [];

  function prepared(section) {
    const [chart, table, sign] = [".chart", ".table", ".loading"].map((selector) => section.querySelector(selector));
    let isFromBelow = false;
    const reach = once(async () => {
      try {
        const [{ figures, grids }, DataTable] = await Promise.all([unpacked(section.id).json(), table && loadDataTables(), chart && loadPlotly()]);
        inPlace(() => {
          for (const part of [chart, table]) part?.removeAttribute("hidden");
          const own = [chart && setUpChart(chart, figures, chosen, activations), table && setUpTable(DataTable, table, grids, chosen)].filter(Boolean);
          own.forEach((draw) => draw());
          drawings.push(...own);
          handOver(sign, section, isFromBelow);
        });
      } catch (error) {
        sign.textContent = `This section could not be drawn (${error.message ?? "a script did not load"}).`;
        reportError(error);
      }
      section.ariaBusy = "false";
    });
    sign.onfocus = ({ relatedTarget }) => {
      isFromBelow = Boolean(relatedTarget && sign.compareDocumentPosition(relatedTarget) & Node.DOCUMENT_POSITION_FOLLOWING);
      reach();
    };
    new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && reach(), { rootMargin: "300px" }).observe(section);
    return reach;
  }

  const reaches = [...document.querySelectorAll("section")].map(prepared);
  const offer = document.getElementById("everything");
  // One section at a time, so that the page still answers in between.
  const drawEverything = once(async () => {
    const button = offer.querySelector("button");
    button.textContent = "Drawing…";
    for (const reach of reaches) await reach();
    Object.assign(button, { textContent: "Everything is drawn", ariaDisabled: "true" });
  });
  offer.querySelector("button").onclick = drawEverything;
  // A browser finds and prints only what is drawn. Printing from its menu cannot be made to wait.
  addEventListener("beforeprint", drawEverything);
  addEventListener("keydown", (event) => {
    const key = (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey && event.key.toLowerCase();
    if (key === "f" || event.key === "F3") drawEverything();
    if (key === "p" && document.querySelector("section[aria-busy=true]")) {
      event.preventDefault();
      drawEverything().then(() => print());
    }
  });
  return drawings;
}
