// The map's icons. Arrows and street names are drawn here, since MapLibre's own text needs a glyph server.

import { config, element } from "./dom.js";

export const PIXEL_RATIO = 2;
export const NAME_PREFIX = "name:";
const NAME_FONT = "600 24px system-ui, sans-serif";

export function iconOf(id) {
  return id.startsWith(NAME_PREFIX) ? nameIcon(id.slice(NAME_PREFIX.length)) : ARROWS[id]();
}

const HEAD = "M5 5 L28 16 L5 27 L10 16 Z";
const DART = "M16 2 L25 29 L16 23 L7 29 Z";
const ARROWS = {
  arrow: () => shapeIcon(HEAD, config.colours.ink, "#fff"),
  atFault: () => shapeIcon(HEAD, config.colours.atFault, "#fff"),
  suggested: () => shapeIcon(HEAD, config.colours.finding, "#fff"),
  for: () => shapeIcon(DART, config.colours.for, "#fff"),
  against: () => shapeIcon(DART, "#fff", config.colours.against),
};

function penOf(width, height) {
  return element("canvas", { width, height }).getContext("2d");
}

function shapeIcon(outline, fillStyle, strokeStyle) {
  const pen = Object.assign(penOf(32, 32), { strokeStyle, fillStyle, lineWidth: 5, lineJoin: "round" });
  pen.stroke(new Path2D(outline));
  pen.fill(new Path2D(outline));
  return pen.getImageData(0, 0, 32, 32);
}

function nameIcon(name) {
  const width = Math.ceil(Object.assign(penOf(1, 1), { font: NAME_FONT }).measureText(name).width) + 12;
  const pen = penOf(width, 36);
  Object.assign(pen, { font: NAME_FONT, strokeStyle: "#fff", fillStyle: config.colours.ink });
  Object.assign(pen, { lineWidth: 7, lineJoin: "round" });
  pen.strokeText(name, 6, 26);
  pen.fillText(name, 6, 26);
  return pen.getImageData(0, 0, width, 36);
}
