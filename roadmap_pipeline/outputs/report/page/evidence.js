// The card that shows a feature's evidence. Users' ids and names only ever become text nodes.

const card = document.getElementById("evidence");
const UNITS = { m: " m", m2: " m²", s: " s", kmh: " km/h", mps: " m/s", deg: "°", percent: "%" };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A column's label and a value's text; the unit moves from the one to the other. */
function worded(column, value) {
  const words = column.split("_");
  const unit = Object.hasOwn(UNITS, words.at(-1)) ? UNITS[words.pop()] : "";
  const label = words.join(" ").replace(/^./, (first) => first.toUpperCase());
  if (typeof value === "boolean") return [label, value ? "yes" : "no"];
  if (column === "kind") return [label, value.replaceAll("_", " ")];
  const isAmount = typeof value === "number" && words.at(-1) !== "id";
  return [label, (isAmount ? value.toLocaleString("en") : value) + unit];
}

function showEvidence(title, columns, row) {
  const known = Object.entries(columns).filter(([, values]) => values[row] !== null && values[row] !== "");
  const rows = known.map(([column, values]) => worded(column, values[row]).map((text) => element("td", {}, text)));
  card.querySelector("h2").textContent = title;
  card.querySelector("table").replaceChildren(...rows.map((cells) => element("tr", {}, ...cells)));
  card.hidden = false;
}
