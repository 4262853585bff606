// One choice of activations, kept in the address, drives every chart and table. Empty means all.

const activations = JSON.parse(document.getElementById("activations").textContent);
const [chosen, form] = [new Set(), document.getElementById("choice")];
const [field, status, warning] = ["input", "[role=status]", "[role=alert]"].map((selector) => form.querySelector(selector));

const drawings = drawWhenReached(chosen, activations, inPlace);

function chip(name) {
  const button = made("button", { type: "button", textContent: `${name} ×`, ariaLabel: `Remove ${name}` });
  button.onclick = () => {
    chosen.delete(name);
    field.focus();
    remember();
  };
  return button;
}

function drawAll() {
  form.querySelector(".chosen").replaceChildren(...[...chosen].map(chip));
  status.textContent = chosen.size ? `${chosen.size} of ${activations.length}` : `All ${activations.length}`;
  drawings.forEach((draw) => draw());
}

// Tables and charts change their heights as they are drawn, which must not move what is being read.
// That is the section in the address, if it is on the screen, as it may be too near the end to reach the top.
function inPlace(draw) {
  const [edge, top] = [form.getBoundingClientRect().bottom, (section) => section.getBoundingClientRect().top];
  const all = [...document.querySelectorAll("section")];
  const linked = all.find((each) => `#${each.id}` === location.hash && top(each) >= 0 && top(each) < innerHeight);
  const reading = linked ?? all.find((each) => each.getBoundingClientRect().bottom > edge + 60);
  const before = reading && top(reading);
  draw();
  if (reading && form.getBoundingClientRect().top <= 0) scrollBy(0, top(reading) - before);
}

function warn(text) {
  warning.textContent = text;
  warning.hidden = !text;
}

const queryOf = (names) => String(new URLSearchParams([...names].map((name) => ["activation", name])));
const inAddress = () => new URLSearchParams(location.search).getAll("activation");
let queryShown;

// Each choice is a step of the browser's history, so Back, reloading and a bookmark all keep it.
function remember() {
  queryShown = queryOf(chosen);
  if (queryShown !== queryOf(inAddress())) history.pushState(null, "", `?${queryShown}${location.hash}`);
  warn("");
  inPlace(drawAll);
}

function recall() {
  queryShown = queryOf(inAddress());
  chosen.clear();
  const unknown = choose(inAddress().flatMap(wordsIn));
  const outcome = chosen.size ? "The link's other activations are shown." : "All activations are shown instead.";
  warn(unknown.length ? `${unknown.map(refusal).join(" ")} ${outcome}` : "");
  drawAll();
}

// Adds the activations that the words name, and returns the words that name none.
function choose(words) {
  for (const name of words.map(named)) if (name) chosen.add(name);
  return words.filter((word) => !named(word));
}

// Commas and spaces part names, unless the whole text is one name.
const wordsIn = (text) => (named(text) ? [text] : text.split(/[\s,]+/).filter(Boolean));
const folded = (text) => text.toLowerCase().replaceAll(" ", "_");

// The activation that a word means, in any letter case, or null.
function named(word) {
  const alike = activations.filter((name) => folded(name) === folded(word));
  return activations.includes(word) ? word : alike.length === 1 ? alike[0] : null;
}

function refusal(word) {
  const near = activations.filter((name) => folded(name).includes(folded(word))).sort((a, b) => a.length - b.length);
  return `No activation is named ${word}.` + (near.length ? ` Did you mean ${near.slice(0, 3).join(" or ")}?` : "");
}

form.onsubmit = (event) => {
  event.preventDefault();
  const unknown = choose(wordsIn(field.value.trim()));
  field.value = unknown.join(" ");
  remember();
  warn(unknown.map(refusal).join(" "));
};
form.onreset = () => {
  chosen.clear();
  remember();
};
// A link to a section is a step of the history too, and needs no new drawing.
onpopstate = () => {
  if (queryOf(inAddress()) !== queryShown) recall();
};
// The address names the section that is being read, so that a copied link opens that one.
addEventListener("scrollend", () => {
  const top = document.getElementById(location.hash.slice(1))?.getBoundingClientRect().top;
  // A section that was jumped to stays, though it may be short, or too near the end to reach the top.
  const isAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  if (top >= 0 && top < innerHeight / (isAtEnd ? 1 : 3)) return;
  const reading = [...document.querySelectorAll("section")].findLast((each) => each.getBoundingClientRect().top < innerHeight / 3);
  history.replaceState(null, "", `${location.pathname}${location.search}${reading ? `#${reading.id}` : ""}`);
});
form.querySelector("datalist").append(...activations.map((name) => new Option(name, name)));
recall();
form.inert = false;
// The box of names has just got its height, which may have moved the link's section.
document.getElementById(location.hash.slice(1))?.scrollIntoView();
document.body.ariaBusy = "false";
