// The card with the values of the feature that was clicked.

import { byId, element, inWords } from "./dom.js";
import { STYLES } from "./styles.js";

const UNITS = { m: " m", m2: " m²", s: " s", kmh: " km/h", deg: "°", percent: "%" };
const FOR_STYLES = ["atFault", "is_osm"];

/** A column's label and a value's text; the unit moves from the one to the other. */
function worded(column, value) {
  const words = column.split("_");
  const unit = Object.hasOwn(UNITS, words.at(-1)) ? UNITS[words.pop()] : "";
  const label = inWords(words.join("_"));
  if (typeof value === "boolean") return [label, value ? "yes" : "no"];
  const isAmount = typeof value === "number" && words.at(-1) !== "id";
  return [label, (isAmount ? value.toLocaleString("en") : value) + unit];
}

/** Table rows for the values that are known, and then one for each of the reference's own tags. */
export function tableRows({ tags, ...values }) {
  const known = Object.entries(values).filter(
    ([column, value]) => (value ?? "") !== "" && !FOR_STYLES.includes(column),
  );
  const tagged = Object.entries(JSON.parse(tags || "{}")).map(([key, value]) => [
    element("code", {}, key),
    value,
  ]);
  return [...known.map((pair) => worded(...pair)), ...tagged].map(([label, text]) =>
    element("tr", {}, element("th", { scope: "row" }, label), element("td", {}, text)),
  );
}

/** Show a hit, with a button for each of the `others` at the same place. */
export function showCard(hit, others, onChoose) {
  const card = byId("evidence");
  card.hidden = !hit;
  if (!hit) return;
  card.querySelector("h2").textContent = STYLES[hit.name].title;
  card.querySelector("table").replaceChildren(...tableRows(hit.row.values));
  const buttons = others.map((other) =>
    element("button", { type: "button", onclick: () => onChoose(other) }, STYLES[other.name].title),
  );
  byId("also-here").replaceChildren(...(buttons.length ? ["Also here: ", ...buttons] : []));
  card.parentElement.scrollTop = 0;
}
