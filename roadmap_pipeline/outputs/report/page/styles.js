// How each layer is drawn.

import { colourOf } from "./data.js";
import { config } from "./dom.js";
import { NAME_PREFIX } from "./icons.js";

const byZoom = (far, near) => ["interpolate", ["exponential", 1.4], ["zoom"], 11, far, 18, near];

function distinct(column) {
  const index = ["%", ["abs", ["get", column]], config.distinct.length];
  return ["to-color", ["at", index, ["literal", config.distinct]]];
}

export const line = (colour, far, near, paint = {}) => ({
  type: "line",
  layout: { "line-cap": "line-dasharray" in paint ? "butt" : "round", "line-join": "round" },
  paint: { "line-color": colour, "line-width": byZoom(far, near), ...paint },
});

export const dot = (colour, far, near, outline = 0) => ({
  type: "circle",
  paint: {
    "circle-color": colour,
    "circle-radius": byZoom(far, near),
    "circle-stroke-color": "#fff",
    "circle-stroke-width": byZoom(0, outline),
  },
});

/** A lane at its true width, less a gap that reads as its marking. */
function lane(colour) {
  const atZoom = (zoom) => ["*", 0.88 * 2 ** zoom, ["get", "width_m"], ["get", "pixelsPerMetre"]];
  const width = ["interpolate", ["exponential", 2], ["zoom"], 0, atZoom(0), 22, atZoom(22)];
  return {
    type: "line",
    layout: { "line-join": "round" },
    paint: { "line-color": colour, "line-width": width },
  };
}

const OVERLAPPING = { "icon-allow-overlap": true, "icon-ignore-placement": true };

/** Keep `minzoom` whole: just under a fraction, MapLibre can fade hidden arrows for ever. */
const arrows = (minzoom, filter = true, icon = "arrow", spacing = 110) => ({
  type: "symbol",
  minzoom,
  filter,
  layout: {
    "symbol-placement": "line",
    "symbol-spacing": spacing,
    "icon-image": icon,
    "icon-size": icon === "atFault" ? 1.5 : byZoom(0.55, 1),
    ...OVERLAPPING,
  },
});

const streetNames = {
  type: "symbol",
  minzoom: 15,
  filter: ["to-boolean", ["get", "name"]],
  layout: {
    "symbol-placement": "line",
    "symbol-spacing": 260,
    "icon-image": ["concat", NAME_PREFIX, ["slice", ["to-string", ["get", "name"]], 0, 40]],
    "icon-keep-upright": true,
    "icon-offset": [0, -15],
  },
};

const isOneway = ["==", ["get", "oneway"], true];
const isClosed = ["==", ["get", "access"], "closed"];
const wayColour = ["case", ["get", "atFault"], config.colours.atFault, config.colours.reference];
const hasHeading = ["==", ["typeof", ["get", "heading_deg"]], "number"];
const byVote = (ifFor, ifAgainst) => ["case", ["get", "supports"], ifFor, ifAgainst];
const headings = {
  type: "symbol",
  filter: hasHeading,
  layout: {
    "icon-image": byVote("for", "against"),
    "icon-rotate": ["get", "heading_deg"],
    "icon-size": byZoom(0.8, 1.1),
    ...OVERLAPPING,
  },
};

/**
 * From the bottom up. `title` heads a feature's card, and a layer without one cannot be clicked. `reads` are
 * the columns that `parts` use. A `backdrop` lies under the halo of the selected feature. A click prefers a
 * layer by `biasPx` to a nearer one. An `evidence` layer holds only what belongs to the open finding.
 */
export const STYLES = {
  areas: {
    title: "Open area",
    backdrop: true,
    shape: "Polygon",
    parts: [{ type: "fill", paint: { "fill-color": colourOf("areas"), "fill-opacity": 0.45 } }],
  },
  lanes: {
    title: "Lane",
    backdrop: true,
    biasPx: 3,
    reads: ["width_m", "in_use"],
    parts: [
      lane(["case", ["get", "in_use"], colourOf("lanes") ?? "", config.colours.unusedLane]),
      { ...arrows(18, ["get", "in_use"]), paint: { "icon-opacity": 0.35 } },
    ],
  },
  lane_paths: {
    title: "Path",
    backdrop: true,
    biasPx: 3,
    parts: [{ type: "line", paint: { "line-color": colourOf("lane_paths"), "line-width": byZoom(0.2, 2) } }],
  },
  stop_lines: {
    title: "Stop line",
    biasPx: 4,
    parts: [{ type: "line", paint: { "line-color": colourOf("stop_lines"), "line-width": byZoom(0.2, 4) } }],
  },
  traces: {
    title: "Trace",
    backdrop: true,
    biasPx: -6,
    parts: [{ type: "line", paint: { "line-color": colourOf("traces"), "line-opacity": byZoom(0.06, 0.3) } }],
  },
  fixes: { backdrop: true, shape: "Point", parts: [dot(colourOf("fixes"), 0.8, 2)] },
  reference: {
    title: "Reference road",
    backdrop: true,
    parts: [line(colourOf("reference"), 2, 9)],
  },
  findings: {
    title: "Finding",
    backdrop: true,
    biasPx: 6,
    parts: [line(colourOf("findings"), 6, 26, { "line-opacity": 0.4 })],
  },
  new_roads: { backdrop: true, parts: [line(colourOf("new_roads"), 6, 20)] },
  clusters: {
    title: "Point of a cluster",
    shape: "Point",
    reads: ["cluster"],
    parts: [dot(distinct("cluster"), 1, 3.5)],
  },
  edges: {
    title: "Road",
    reads: ["direction", "median_speed_kmh", "passes", "confidence", "doubtful"],
    parts: [
      line("#fff", 2, 10),
      line(config.colours.unknown, 1.3, 6.5),
      arrows(14, ["!=", ["get", "direction"], config.directions[0][0]]),
    ],
  },
  strokes: { title: "Stroke", reads: ["stroke"], parts: [line(distinct("stroke"), 1.2, 4), arrows(15)] },
  junctions: {
    title: "Junction",
    shape: "Point",
    biasPx: 5,
    parts: [{ ...dot(colourOf("junctions"), 1.6, 6, 1.5), minzoom: 13.5 }],
  },
  lane_changes: {
    title: "Lane change",
    shape: "Point",
    biasPx: 4,
    parts: [dot(colourOf("lane_changes"), 0, 3, 1)],
  },
  finding_ways: {
    title: "Reference road",
    evidence: true,
    reads: ["oneway", "name", "access", "atFault"],
    parts: [
      { ...line(wayColour, 1, 3.5, { "line-dasharray": [1.5, 1] }), filter: isClosed },
      { ...line(wayColour, 2, 9), filter: ["!", isClosed] },
      arrows(13, ["all", isOneway, ["!", ["get", "atFault"]]], "arrow", 60),
      streetNames,
    ],
  },
  suggested: {
    evidence: true,
    reads: ["isNew", "isDirected"],
    parts: [
      line(config.colours.finding, 8, 30, { "line-opacity": 0.18 }),
      { ...line(config.colours.finding, 1.5, 4, { "line-dasharray": [2, 1] }), filter: ["get", "isNew"] },
      arrows(13, ["all", ["get", "isNew"], ["get", "isDirected"]], "suggested", 60),
    ],
  },
  finding_fixes: {
    evidence: true,
    shape: "Point",
    reads: ["heading_deg", "supports"],
    parts: [
      { ...dot(byVote(config.colours.for, config.colours.against), 2, 4, 1), filter: ["!", hasHeading] },
      headings,
    ],
  },
  // Above the fixes, which would hide the direction that is in question.
  ways_at_fault: { evidence: true, reads: ["oneway"], parts: [arrows(13, isOneway, "atFault", 110)] },
};

export const ROAD_PART = "edges-1";
