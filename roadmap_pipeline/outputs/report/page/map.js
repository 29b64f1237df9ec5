// The map, and what the controls and clicks do to it.

const controls = document.getElementById("controls");
const still = document.getElementById("still");
const loading = new Map();
const NOTHING = { type: "FeatureCollection", features: [] };
const CLICK_PX = 5;

const partIds = (name) => STYLES[name].parts.map((_, index) => `${name}-${index}`);
const present = Object.keys(STYLES).filter((name) => packed.has(name));
const switchOf = (name) => controls.querySelector(`[name=layer][value=${name}]`);

/** Every layer starts empty and hidden, so that the order of drawing is fixed whatever is loaded first. */
function mapStyle() {
  const sources = Object.fromEntries([...present, "selected"].map((name) => [name, { type: "geojson", data: NOTHING }]));
  const parts = present.flatMap((name) =>
    STYLES[name].parts.map((part, index) => ({ ...part, id: partIds(name)[index], source: name, layout: { ...part.layout, visibility: "none" } })),
  );
  const layers = [
    { id: "paper", type: "background", paint: { "background-color": config.paper } },
    ...parts.filter(({ source }) => STYLES[source].backdrop),
    { id: "selected-line", source: "selected", ...line("#ffd400", 7, 18, 0.9) },
    { id: "selected-point", source: "selected", filter: ["==", ["geometry-type"], "Point"], ...dot("#ffd400", 7, 12) },
    ...parts.filter(({ source }) => !STYLES[source].backdrop),
  ];
  return { version: 8, sources, layers };
}

function load(map, name) {
  const fill = (layer) => {
    map.getSource(name).setData({ ...NOTHING, features: layer.shapes.map((_, row) => featureOf(layer, row, STYLES[name])) });
    return layer;
  };
  if (!loading.has(name)) loading.set(name, unpack(name).then(fill));
  return loading.get(name);
}

async function followSwitch(map, name) {
  const { checked } = switchOf(name);
  for (const id of partIds(name)) map.setLayoutProperty(id, "visibility", checked ? "visible" : "none");
  if (checked) await load(map, name);
}

async function followTheme(map) {
  if (!packed.has("edges")) return;
  const { columns } = await load(map, "edges");
  for (const [theme, { column }] of Object.entries(RAMPS)) {
    controls.querySelector(`[value=${theme}]`).disabled = columns[column].every((value) => value === null);
  }
  const { colour, legend } = colouring(controls.elements.theme.value, columns);
  map.setPaintProperty(ROAD_PART, "line-color", colour);
  document.getElementById("legend").replaceChildren(...legend);
}

/** No request leaves the page before this. */
function followBasemap(map, on) {
  document.getElementById("credit").hidden = !on;
  if (!on) return map.removeLayer("basemap").removeSource("basemap");
  const source = { type: "raster", tiles: [config.basemapUrl], tileSize: 256, maxzoom: 19 };
  const paint = { "raster-saturation": -0.8, "raster-opacity": 0.7 };
  map.addLayer({ id: "basemap", type: "raster", source, paint }, map.getLayersOrder()[1]);
}

function reportError({ sourceId, error }) {
  if (sourceId !== "basemap") return console.error(error);
  document.getElementById("basemap-note").textContent =
    "The basemap did not load. Check the network, or name another server in exports.basemap_url.";
}

async function select(map, name, row) {
  const layer = await load(map, name);
  map.getSource("selected").setData(featureOf(layer, row, STYLES[name]));
  showEvidence(STYLES[name].title, layer.columns, row);
  return layer.shapes[row];
}

function deselect(map) {
  map.getSource("selected").setData(NOTHING);
  card.hidden = true;
}

/** A finding lies under its road, as a halo, and is still what a click there asks for. */
function selectAt(map, { x, y }) {
  const box = [[x - CLICK_PX, y - CLICK_PX], [x + CLICK_PX, y + CLICK_PX]];
  const hits = map.queryRenderedFeatures(box, { layers: present.flatMap(partIds) });
  const hit = hits.find(({ source }) => source === "findings") ?? hits[0];
  return hit ? select(map, hit.source, hit.id) : deselect(map);
}

async function showFinding(map, row) {
  switchOf("findings").checked = true;
  await followSwitch(map, "findings");
  const shape = await select(map, "findings", row);
  map.fitBounds(boundsOf([shape]), { padding: 120, maxZoom: 17, animate: false });
  window.scrollTo({ top: 0, behavior: "smooth" });
}

function listen(map) {
  controls.addEventListener("change", ({ target }) => {
    if (target.name === "theme") followTheme(map);
    else if (target.name === "basemap") followBasemap(map, target.checked);
    else followSwitch(map, target.value);
  });
  map.on("click", ({ point }) => selectAt(map, point));
  card.querySelector("button").addEventListener("click", () => deselect(map));
  for (const button of document.querySelectorAll("[data-finding]")) {
    button.addEventListener("click", () => showFinding(map, Number(button.dataset.finding)));
  }
}

async function start() {
  const map = new maplibregl.Map({ container: "map", style: mapStyle(), attributionControl: false, maxPitch: 0, dragRotate: false });
  still.hidden = true;
  window.roadMap = map;
  map.on("error", reportError);
  map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "top-left");
  map.addControl(new maplibregl.ScaleControl(), "bottom-left");
  await map.once("load");
  map.addImage("arrow", arrowIcon(), { pixelRatio: 2 });
  const framed = ["edges", "traces"].find((name) => packed.has(name));
  if (framed) map.fitBounds(boundsOf((await load(map, framed)).shapes), { padding: 30, maxZoom: 19, animate: false });
  listen(map);
  await Promise.all([followTheme(map), ...present.map((name) => followSwitch(map, name))]);
  await map.once("idle");
  document.body.dataset.ready = "";
}

start();
