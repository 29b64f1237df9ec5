// The map: what it draws, and what lies under a click.

import { hasLayer } from "./data.js";
import { config } from "./dom.js";
import { iconOf, PIXEL_RATIO } from "./icons.js";
import { dot, line, STYLES } from "./styles.js";

const CLICK_PX = 6;

/** At zoom 0 on the equator, whose length is one tile of 512 pixels. */
const PIXELS_PER_METRE = 512 / 40_075_017;

const PRESENT = Object.keys(STYLES).filter((name) => hasLayer(name) || STYLES[name].evidence);
const partIds = (name) => STYLES[name].parts.map((_, index) => `${name}-${index}`);
const collection = (features) => ({ type: "FeatureCollection", features });

export class RoadMap {
  #drawn = new Map();

  /** Throws if the browser has no WebGL. */
  constructor() {
    this.gl = new maplibregl.Map({
      container: "map",
      style: emptyStyle(),
      attributionControl: false,
      maxPitch: 0,
      dragRotate: false,
      fadeDuration: 0,
    });
    this.gl.touchZoomRotate.disableRotation();
    this.gl.keyboard.disableRotation();
    this.gl.on("styleimagemissing", ({ id }) =>
      this.gl.addImage(id, iconOf(id), { pixelRatio: PIXEL_RATIO }),
    );
    this.gl.addControl(new maplibregl.NavigationControl({ showCompass: false }), "top-left");
    this.gl.addControl(new maplibregl.ScaleControl(), "top-right");
  }

  /** Draw these rows as the layer, in place of any before. */
  draw(name, rows) {
    if (this.#drawn.get(name) === rows) return;
    this.#drawn.set(name, rows);
    this.gl.getSource(name).setData(collection(rows.map((row, id) => ({ ...featureOf(name, row), id }))));
  }

  setVisible(name, isVisible) {
    for (const id of partIds(name))
      this.gl.setLayoutProperty(id, "visibility", isVisible ? "visible" : "none");
  }

  /** Put a halo on a hit, or on nothing. */
  highlight(hit) {
    this.gl.getSource("selected").setData(collection(hit ? [featureOf(hit.name, hit.row)] : []));
  }

  frame(rows, maxZoom, paddingShare) {
    const bounds = new maplibregl.LngLatBounds();
    for (const { shape } of rows) for (const place of shape) bounds.extend(place);
    const { clientWidth, clientHeight } = this.gl.resize().getContainer();
    const padding = paddingShare * Math.min(clientWidth, clientHeight);
    if (rows.length) this.gl.fitBounds(bounds, { padding, maxZoom, animate: false });
  }

  /** The nearest feature of each layer at a pixel, as `name` and `row`, the likeliest first. */
  hitsAt(point) {
    const box = [-CLICK_PX, CLICK_PX].map((step) => [point.x + step, point.y + step]);
    const layers = PRESENT.filter((name) => STYLES[name].title).flatMap(partIds);
    const hits = this.gl.queryRenderedFeatures(box, { layers }).map(({ source: name, id }) => {
      const row = this.#drawn.get(name)[id];
      const pixels = row.shape.map((place) => this.gl.project(place));
      return { name, row, distance: distancePx(point, pixels) - (STYLES[name].biasPx ?? 0) };
    });
    hits.sort((one, other) => one.distance - other.distance);
    return hits.filter((hit, index) => hits.findIndex(({ name }) => name === hit.name) === index);
  }
}

/** Every layer starts empty, so that the order of drawing is fixed whatever is loaded first. */
function emptyStyle() {
  const source = { type: "geojson", data: collection([]) };
  const parts = PRESENT.flatMap((name) =>
    STYLES[name].parts.map((part, index) => ({ ...part, id: partIds(name)[index], source: name })),
  );
  const isPoint = ["==", ["geometry-type"], "Point"];
  const layers = [
    { id: "paper", type: "background", paint: { "background-color": config.colours.paper } },
    ...parts.filter((part) => STYLES[part.source].backdrop),
    { id: "selected-line", source: "selected", ...line(config.colours.selected, 7, 18) },
    { id: "selected-point", source: "selected", filter: isPoint, ...dot(config.colours.selected, 7, 12) },
    ...parts.filter((part) => !STYLES[part.source].backdrop),
  ];
  return {
    version: 8,
    sources: Object.fromEntries([...PRESENT, "selected"].map((name) => [name, source])),
    layers,
  };
}

/** A row as GeoJSON, with only the columns that its style reads. */
function featureOf(name, { shape, values }) {
  const { shape: type = "LineString", reads = [] } = STYLES[name];
  const properties = Object.fromEntries(reads.map((column) => [column, values[column] ?? null]));
  if ("width_m" in properties) {
    properties.pixelsPerMetre = PIXELS_PER_METRE / Math.cos((shape[0][1] * Math.PI) / 180);
  }
  const coordinates = { Point: shape[0], LineString: shape, Polygon: [shape] }[type];
  return { type: "Feature", properties, geometry: { type, coordinates } };
}

function distancePx(point, pixels) {
  return pixels.reduce((least, start, index) => {
    const step = (pixels[index + 1] ?? start).sub(start);
    const offset = point.sub(start);
    const share = (offset.x * step.x + offset.y * step.y) / step.mag() ** 2 || 0;
    return Math.min(least, offset.dist(step.mult(Math.max(0, Math.min(1, share)))));
  }, Infinity);
}
