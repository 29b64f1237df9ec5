// The street basemap. No request leaves the page before it is switched on.

import { byId, config } from "./dom.js";

const NO_REFERER =
  "A page opened from disk sends no Referer, and OpenStreetMap's server refuses it for that. Run " +
  "“python -m http.server --bind 127.0.0.1” in the report's folder and open the report from there, or name " +
  "another server in exports.basemap_url.";

export function setBasemap(map, isOn) {
  byId("basemap-credit").hidden = !isOn;
  byId("basemap-fault").textContent = isOn && isFromDisk() && config.basemapNeedsReferer ? NO_REFERER : "";
  if (!isOn) return map.gl.removeLayer("basemap").removeSource("basemap");
  const source = { type: "raster", tiles: [config.basemapUrl], tileSize: 256, maxzoom: 19 };
  const paint = { "raster-saturation": -0.8, "raster-opacity": 0.7 };
  return map.gl.addLayer({ id: "basemap", type: "raster", source, paint }, map.gl.getLayersOrder()[1]);
}

/** `status` is that of the server's answer. The browser hides it if the server allows no other origin. */
export function explainBasemapError({ status }) {
  const isRefused = isFromDisk() && (status === 403 || config.basemapNeedsReferer);
  const cause = status
    ? `Its server answered with status ${status}. Check exports.basemap_url.`
    : "Its server cannot be reached, or does not allow other pages to use it (CORS).";
  byId("basemap-fault").textContent = `The basemap did not load. ${isRefused ? NO_REFERER : cause}`;
}

const isFromDisk = () => location.protocol === "file:";
