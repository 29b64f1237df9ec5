// The colourings of the roads, and their legends.

import { config, element, swatch } from "./dom.js";

/** The colourings by class: the column, and each class's value, label and colour. */
const CLASSES = {
  direction: ["direction", config.directions.map(([label, colour]) => [label, label, colour])],
  trust: [
    "doubtful",
    [
      [false, "Well supported", config.colours.unknown],
      [true, "To distrust", config.colours.against],
    ],
  ],
};

/** The colourings by a number. `stops` gets the known values in order, and gives one for each colour. */
export const RAMPS = {
  speed: { column: "median_speed_kmh", unit: "Median speed, km/h", stops: evenStops },
  traffic: { column: "passes", unit: "Passes, both ways", stops: growingStops },
  confidence: {
    column: "confidence",
    unit: "Confidence that the road is there",
    stops: () => [0, 0.25, 0.5, 0.75, 1],
  },
};

function evenStops(values) {
  const high = values[Math.floor(0.98 * values.length)];
  const step = 5 * Math.max(1, Math.ceil(high / 5 / (config.ramp.length - 1)));
  return config.ramp.map((_, index) => index * step);
}

function growingStops(values) {
  const factor = Math.max(2, Math.round(values.at(-1) ** (1 / (config.ramp.length - 1))));
  return config.ramp.map((_, index) => factor ** index);
}

/** The roads' colour under a theme, and the elements of its legend. */
export function colouring(theme, roads) {
  if (theme in CLASSES) {
    const [column, classes] = CLASSES[theme];
    const cases = classes.flatMap(([value, , colour]) => [["==", ["get", column], value], colour]);
    return {
      colour: ["case", ...cases, config.colours.unknown],
      legend: classes.map(([, label, colour]) => element("div", {}, swatch("i", colour), label)),
    };
  }
  const { column, unit, stops } = RAMPS[theme];
  const known = roads.map(({ values }) => values[column]).filter((value) => value !== null);
  const ticks = stops(known.sort((a, b) => a - b));
  const ramp = [
    "interpolate",
    ["linear"],
    ["get", column],
    ...ticks.flatMap((tick, at) => [tick, config.ramp[at]]),
  ];
  const labels = ticks.map((tick) => element("span", {}, tick.toLocaleString("en")));
  return {
    colour: ["case", ["==", ["typeof", ["get", column]], "number"], ramp, config.colours.unknown],
    legend: [
      unit,
      swatch("div", `linear-gradient(to right, ${config.ramp})`, "ramp"),
      element("div", { className: "ticks" }, ...labels),
    ],
  };
}
