// Starts the page, and connects its parts.

import { explainBasemapError } from "./basemap.js";
import { showCard } from "./card.js";
import { connectControls, setTheme } from "./controls.js";
import { hasLayer, rowsOf } from "./data.js";
import { byId } from "./dom.js";
import { RoadMap } from "./map.js";
import { Review } from "./review.js";

/** The map, or null with the cause shown in its place. */
async function startMap() {
  let map;
  try {
    map = new RoadMap();
  } catch {
    byId("still-cause").textContent =
      "This browser has WebGL switched off or lacks it, so the map is a still picture. Turn on hardware " +
      "acceleration, or use another browser.";
    return null;
  }
  byId("still").hidden = true;
  map.gl.on("error", ({ sourceId, error }) =>
    sourceId === "basemap" ? explainBasemapError(error) : console.error(error),
  );
  await map.gl.once("load");
  await showWholeMap(map);
  await connectControls(map);
  for (const control of document.querySelectorAll("[data-needs-map]")) control.hidden = false;
  return map;
}

async function showWholeMap(map) {
  map.frame(await rowsOf(["edges", "traces"].find(hasLayer) ?? "fixes"), 19, 0.04);
}

/** A click, or Enter on the map, selects what is nearest. */
function connectSelection(map, select) {
  const canvas = map.gl.getCanvas();
  map.gl.on("click", ({ point }) => select(map.hitsAt(point)));
  canvas.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") select(map.hitsAt(map.gl.project(map.gl.getCenter())));
  });
}

function connectPlots() {
  const dialog = byId("enlarged");
  dialog.onclick = () => dialog.close();
  for (const button of document.querySelectorAll(".plots button")) {
    button.onclick = () => {
      dialog.replaceChildren(button.firstElementChild.cloneNode());
      dialog.showModal();
    };
  }
}

async function start() {
  connectPlots();
  const map = await startMap();
  const review = hasLayer("findings") ? new Review(map, await rowsOf("findings"), () => select([])) : null;

  function select(hits, chosen = hits[0]) {
    if (chosen?.name === "findings") return review.open(chosen.row);
    map?.highlight(chosen);
    const others = hits.filter((hit) => hit !== chosen);
    return showCard(chosen, others, (other) => select(hits, other));
  }
  const closeCard = () => (byId("evidence").hidden ? review?.close() : select([]));

  for (const button of document.querySelectorAll(".close")) button.onclick = closeCard;
  document.addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && !byId("enlarged").open && closeCard(),
  );
  byId("start-review")?.addEventListener("click", () => review.step(1));
  byId("show-doubtful")?.addEventListener("click", () => {
    review?.close();
    setTheme(map, "trust");
    showWholeMap(map);
    byId("workbench").scrollIntoView();
  });
  if (map) {
    connectSelection(map, select);
    window.roadMap = map.gl;
    map.gl.triggerRepaint();
    await map.gl.once("idle");
  }
  document.body.dataset.ready = "";
}

start();
