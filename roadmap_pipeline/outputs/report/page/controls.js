// The switches for the layers, the colouring and the basemap.

import { setBasemap } from "./basemap.js";
import { hasLayer, rowsOf } from "./data.js";
import { byId } from "./dom.js";
import { ROAD_PART } from "./styles.js";
import { colouring, RAMPS } from "./themes.js";

const controls = byId("controls");
const switches = [...controls.querySelectorAll("[name=layer]")];

export async function connectControls(map) {
  controls.addEventListener("change", ({ target }) => {
    if (target.name === "theme") followTheme(map);
    else if (target.name === "basemap") setBasemap(map, target.checked);
    else followSwitch(map, target);
  });
  await Promise.all([followTheme(map), ...switches.map((each) => followSwitch(map, each))]);
}

export const shownLayers = () => switches.filter(({ checked }) => checked).map(({ value }) => value);

export function showOnly(map, names) {
  for (const each of switches) each.checked = names.includes(each.value);
  return Promise.all(switches.map((each) => followSwitch(map, each)));
}

export function setTheme(map, theme) {
  controls.elements.theme.value = theme;
  return followTheme(map);
}

async function followSwitch(map, { value: name, checked }) {
  map.setVisible(name, checked);
  if (checked) map.draw(name, await rowsOf(name));
}

async function followTheme(map) {
  if (!hasLayer("edges")) return;
  const roads = await rowsOf("edges");
  for (const [theme, { column }] of Object.entries(RAMPS)) {
    controls.querySelector(`[value=${theme}]`).disabled = roads.every(
      ({ values }) => values[column] === null,
    );
  }
  const { colour, legend } = colouring(controls.elements.theme.value, roads);
  map.gl.setPaintProperty(ROAD_PART, "line-color", colour);
  byId("legend").replaceChildren(...legend);
}
