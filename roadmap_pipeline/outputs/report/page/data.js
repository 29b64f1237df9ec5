// The layers that report_layers.py packed into the page. Each is unpacked when it is first needed.

const config = JSON.parse(document.getElementById("config").textContent);
const packed = new Map([...document.querySelectorAll("[data-layer]")].map((tag) => [tag.dataset.layer, tag]));

/** At zoom 0 on the equator, whose length is one tile of 512 pixels. */
const PIXELS_PER_METRE = 512 / 40_075_017;

/** A layer's `shapes`, each a list of [longitude, latitude], and its `columns` of evidence. */
async function unpack(name) {
  const text = atob(packed.get(name).textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { steps, sizes, columns } = await new Response(stream).json();
  let [east, north, next] = [0, 0, 0];
  const vertex = () => [(east += steps[next++]) / config.unitsPerDegree, (north += steps[next++]) / config.unitsPerDegree];
  return { shapes: sizes.map((size) => Array.from({ length: size }, vertex)), columns };
}

/** One feature as GeoJSON, with only the columns that its style reads. Its id is its row. */
function featureOf(layer, row, { shape, reads = [] }) {
  const line = layer.shapes[row];
  const coordinates = { Point: line[0], LineString: line, Polygon: [line] }[shape];
  const properties = Object.fromEntries(reads.map((name) => [name, layer.columns[name][row]]));
  if ("width_m" in properties) properties.pixelsPerMetre = PIXELS_PER_METRE / Math.cos((line[0][1] * Math.PI) / 180);
  return { type: "Feature", id: row, properties, geometry: { type: shape, coordinates } };
}

function boundsOf(shapes) {
  const bounds = new maplibregl.LngLatBounds();
  for (const shape of shapes) for (const place of shape) bounds.extend(place);
  return bounds;
}
