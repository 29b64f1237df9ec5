// One finding's evidence: on its card, and on the map.

import { tableRows } from "./card.js";
import { rowsOf } from "./data.js";
import { byId, config, counted, inWords, link } from "./dom.js";

const MAX_ZOOM = 17.6;
const PADDING_SHARE = 0.2;

/** The finding's line is something that the reference lacks if its edit is one of these. */
const NEW_LINES = ["add_way", "add_restriction"];

/** The tags that bear on a verdict are on the card, and the others under its details. */
const TELLING_TAGS = /^(highway|oneway|access|(motor_)?vehicle|motorcar|psv|bus|taxi|construction)(:|$)/;

async function evidenceOf({ values }) {
  const [ways, fixes] = await Promise.all([rowsOf("finding_ways"), rowsOf("finding_fixes")]);
  const ids = (values.reference_ids ?? "").split(";");
  return {
    ways,
    named: ways.filter((way) => ids.includes(way.values.reference_id)),
    fixes: fixes.filter((fix) => fix.values.finding_id === values.finding_id),
  };
}

/** Fill in the finding's card and, if there is a `map`, draw and frame its evidence. */
export async function showEvidence(map, finding) {
  const { ways, named, fixes } = await evidenceOf(finding);
  describe(finding, named, fixes);
  if (!map) return;
  const edit = JSON.parse(finding.values.edit ?? "{}");
  const isNew = NEW_LINES.includes(edit.action) || !named.length;
  const isDirected = edit.action === "add_restriction" || edit.tags?.oneway === "yes";
  map.frame([finding], MAX_ZOOM, PADDING_SHARE);
  const marked = (way) => ({ ...way, values: { ...way.values, atFault: !isNew && named.includes(way) } });
  map.draw("finding_ways", ways.filter(isAround(finding)).map(marked));
  map.draw("suggested", [
    { ...finding, values: { isNew: isNew || finding.values.kind === "misplaced_road", isDirected } },
  ]);
  map.draw("finding_fixes", fixes);
  map.draw("ways_at_fault", isNew ? [] : named);
}

export function hideEvidence(map) {
  for (const name of ["finding_ways", "suggested", "finding_fixes", "ways_at_fault"]) map?.draw(name, []);
}

/** A test for the ways whose box comes within about 500 m of the finding's. */
function isAround(finding) {
  const rangesOf = ({ shape }) =>
    [0, 1]
      .map((axis) => shape.map((place) => place[axis]))
      .map((all) => [Math.min(...all), Math.max(...all)]);
  const own = rangesOf(finding);
  return (way) =>
    rangesOf(way).every(([low, high], axis) => low < own[axis][1] + 0.005 && high > own[axis][0] - 0.005);
}

function describe({ shape, values }, named, fixes) {
  const {
    kind,
    name,
    description,
    suggestion,
    edit: _edit,
    passes,
    passes_against: against,
    ...rest
  } = values;
  const drawn = (supports) => fixes.filter((fix) => fix.values.supports === supports).length;
  const tally = (count, supports) =>
    count ? `${counted(count, "pass", "passes")}, ${counted(drawn(supports), "fix", "fixes")} drawn` : "none";
  byId("finding-kind").textContent = inWords(kind);
  byId("finding-name").textContent = name ?? "";
  const tags = Object.entries(JSON.parse(values.tags ?? "{}")).filter(([key]) => TELLING_TAGS.test(key));
  byId("finding-tags").textContent = tags.map((tag) => tag.join("=")).join("  ");
  byId("finding-description").textContent = description;
  byId("finding-suggestion").textContent = suggestion ?? "";
  byId("finding-for").textContent = tally(passes, true);
  byId("finding-against").textContent = tally(against, false);
  const days = new Set(
    [values.first_seen, values.last_seen].filter(Boolean).map((time) => time.slice(0, 10)),
  );
  const seen = [values.vehicles && counted(values.vehicles, "vehicle", "vehicles"), [...days].join(" to ")];
  byId("finding-seen").textContent = seen.filter(Boolean).join(" · ");
  byId("finding-withheld").hidden = !values.fixes_withheld;
  byId("finding-values").replaceChildren(...tableRows(rest));
  byId("finding-links").replaceChildren(...osmLinks(shape, named));
}

function osmLinks(shape, named) {
  if (!config.onEarth) return [];
  const [lon, lat] = shape[shape.length >> 1].map((degrees) => degrees.toFixed(6));
  const ids = new Set(named.filter(({ values }) => values.is_osm).map(({ values }) => values.reference_id));
  const ways = [...ids].map((id) =>
    link(`https://www.openstreetmap.org/way/${encodeURIComponent(id)}`, `way ${id}`),
  );
  return [link(`https://www.openstreetmap.org/edit#map=19/${lat}/${lon}`, "Edit in OpenStreetMap"), ...ways];
}
