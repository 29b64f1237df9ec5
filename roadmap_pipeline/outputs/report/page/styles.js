// How each layer is drawn, and the colourings of the roads.

const byZoom = (far, near) => ["interpolate", ["exponential", 1.4], ["zoom"], 11, far, 18, near];
const distinct = (name) => ["to-color", ["at", ["%", ["abs", ["get", name]], config.distinct.length], ["literal", config.distinct]]];
const colourOf = (name) => packed.get(name)?.dataset.colour;
const UNKNOWN = "#aab2ba";

const line = (colour, far, near, opacity = 1) => ({
  type: "line",
  layout: { "line-cap": "round", "line-join": "round" },
  paint: { "line-color": colour, "line-width": byZoom(far, near), "line-opacity": opacity },
});

/** A lane at its true width, less a gap that reads as its marking. */
const ribbon = (colour) => {
  const atZoom = (zoom) => ["*", 0.88 * 2 ** zoom, ["get", "width_m"], ["get", "pixelsPerMetre"]];
  return {
    type: "line",
    layout: { "line-join": "round" },
    paint: { "line-color": colour, "line-width": ["interpolate", ["exponential", 2], ["zoom"], 0, atZoom(0), 22, atZoom(22)] },
  };
};

const dot = (colour, far, near, outline = 0) => ({
  type: "circle",
  paint: {
    "circle-color": colour,
    "circle-radius": byZoom(far, near),
    "circle-stroke-color": "#fff",
    "circle-stroke-width": byZoom(0, outline),
  },
});

/** Keep `minzoom` whole. Just under a fraction MapLibre fades hidden arrows again and again, and may never stop drawing. */
const arrows = (minzoom, filter = true, opacity = 1) => ({
  type: "symbol",
  paint: { "icon-opacity": opacity },
  minzoom,
  filter,
  layout: {
    "symbol-placement": "line",
    "symbol-spacing": 110,
    "icon-image": "arrow",
    "icon-size": byZoom(0.55, 1),
    "icon-allow-overlap": true,
    "icon-ignore-placement": true,
  },
});

/**
 * From the bottom up. `title` heads a feature's evidence, `reads` are the columns that `parts` use,
 * and a `backdrop` lies under the halo of the selected feature.
 */
const STYLES = {
  areas: { title: "Open area", backdrop: true, shape: "Polygon", parts: [{ type: "fill", paint: { "fill-color": colourOf("areas"), "fill-opacity": 0.45 } }] },
  lanes: { title: "Lane", backdrop: true, shape: "LineString", reads: ["width_m"], parts: [ribbon(colourOf("lanes")), arrows(18, true, 0.35)] },
  traces: { title: "Trace", backdrop: true, shape: "LineString", parts: [{ type: "line", paint: { "line-color": colourOf("traces"), "line-opacity": byZoom(0.06, 0.3) } }] },
  fixes: { title: "Fix", backdrop: true, shape: "Point", parts: [dot(colourOf("fixes"), 0.8, 2.5)] },
  reference: { title: "Reference road", backdrop: true, shape: "LineString", parts: [line(colourOf("reference"), 3, 16, 0.8)] },
  findings: { title: "Finding", backdrop: true, shape: "LineString", parts: [line(colourOf("findings"), 6, 26, 0.4)] },
  clusters: { title: "Point of a cluster", shape: "Point", reads: ["cluster"], parts: [dot(distinct("cluster"), 1, 3.5)] },
  edges: {
    title: "Road",
    shape: "LineString",
    reads: ["direction", "median_speed_kmh", "passes", "confidence"],
    parts: [line("#fff", 2, 10), line(UNKNOWN, 1.3, 6.5), arrows(14, ["!=", ["get", "direction"], config.directions[0][0]])],
  },
  strokes: { title: "Stroke", shape: "LineString", reads: ["stroke"], parts: [line(distinct("stroke"), 1.2, 4), arrows(15)] },
  junctions: { title: "Junction", shape: "Point", parts: [{ ...dot(colourOf("junctions"), 1.6, 6, 1.5), minzoom: 13.5 }] },
  lane_changes: { title: "Lane change", shape: "Point", parts: [dot(colourOf("lane_changes"), 0, 3, 1)] },
};
const ROAD_PART = "edges-1";

/** The colourings by a number. `stops` gets the known values in order, and gives one for each colour. */
const RAMPS = {
  speed: { column: "median_speed_kmh", unit: "Median speed, km/h", stops: evenStops },
  traffic: { column: "passes", unit: "Passes, both ways", stops: growingStops },
  confidence: { column: "confidence", unit: "Confidence that the road is there", stops: () => [0, 0.25, 0.5, 0.75, 1] },
};

function evenStops(values) {
  const step = 5 * Math.max(1, Math.ceil(values[Math.floor(0.98 * values.length)] / 5 / (config.ramp.length - 1)));
  return config.ramp.map((_, index) => index * step);
}

function growingStops(values) {
  const factor = Math.max(2, Math.round(values.at(-1) ** (1 / (config.ramp.length - 1))));
  return config.ramp.map((_, index) => factor ** index);
}

/** The roads' colour under a theme, and the elements of its legend. */
function colouring(theme, columns) {
  if (theme === "direction") {
    return {
      colour: ["match", ["get", "direction"], ...config.directions.flat(), UNKNOWN],
      legend: config.directions.map(([label, colour]) => element("div", {}, painted("i", colour), label)),
    };
  }
  const { column, unit, stops } = RAMPS[theme];
  const ticks = stops(columns[column].filter((value) => value !== null).sort((a, b) => a - b));
  const ramp = ["interpolate", ["linear"], ["get", column], ...ticks.flatMap((tick, index) => [tick, config.ramp[index]])];
  return {
    colour: ["case", ["==", ["typeof", ["get", column]], "number"], ramp, UNKNOWN],
    legend: [
      unit,
      painted("div", `linear-gradient(to right, ${config.ramp})`, "ramp"),
      element("div", { className: "ticks" }, ...ticks.map((tick) => element("span", {}, tick.toLocaleString("en")))),
    ],
  };
}

function painted(tag, background, className = "") {
  const made = element(tag, { className });
  made.style.background = background;
  return made;
}

/** Drawn here, since text symbols would need a glyph server. */
function arrowIcon() {
  const pen = element("canvas", { width: 32, height: 32 }).getContext("2d");
  const head = new Path2D("M5 5 L28 16 L5 27 L10 16 Z");
  Object.assign(pen, { strokeStyle: "#fff", fillStyle: "#1c2733", lineWidth: 4, lineJoin: "round" });
  pen.stroke(head);
  pen.fill(head);
  return pen.getImageData(0, 0, 32, 32);
}
