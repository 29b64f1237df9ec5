// The layers that packing.py wrote into the page. Each is unpacked when it is first needed.

import { config } from "./dom.js";

const packed = new Map([...document.querySelectorAll("[data-layer]")].map((tag) => [tag.dataset.layer, tag]));
const unpacked = new Map();

export const hasLayer = (name) => packed.has(name);

export const colourOf = (name) => packed.get(name)?.dataset.colour;

/** A layer's rows, each with its `row` number, its `shape` as [longitude, latitude] pairs and its `values`. */
export function rowsOf(name) {
  if (!unpacked.has(name)) unpacked.set(name, hasLayer(name) ? unpack(name) : Promise.resolve([]));
  return unpacked.get(name);
}

async function unpack(name) {
  const bytes = Uint8Array.from(atob(packed.get(name).textContent), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { steps, sizes, columns } = await new Response(stream).json();
  let [east, north, next] = [0, 0, 0];
  const vertex = () => {
    east += steps[next++];
    north += steps[next++];
    return [east / config.unitsPerDegree, north / config.unitsPerDegree];
  };
  const names = Object.keys(columns);
  return sizes.map((size, row) => {
    const values = {};
    for (const column of names) values[column] = columns[column][row];
    return { row, shape: Array.from({ length: size }, vertex), values };
  });
}
