// The reviewer's verdicts by finding id: kept in the browser, and saved as the file for `roadmap dismiss`.

import { byId, config, element } from "./dom.js";

const STORAGE_KEY = `roadmap-verdicts:${config.dataset}`;
let verdicts = {};

/** Read afresh, since another tab may have the same report open. */
export function loadVerdicts() {
  withStorage(() => {
    verdicts = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? verdicts;
  });
}

export const verdictOf = (finding) => verdicts[finding.values.finding_id];

/** A `verdict` is real, false or unsure; undefined takes one back. */
export function setVerdict(finding, verdict) {
  loadVerdicts();
  verdicts[finding.values.finding_id] = verdict;
  withStorage(() => localStorage.setItem(STORAGE_KEY, JSON.stringify(verdicts)));
}

export function saveVerdicts(findings) {
  const judged = Object.fromEntries(
    findings.map((finding) => [finding.values.finding_id, verdictOf(finding)]),
  );
  const text = JSON.stringify(
    { generator: config.generator, dataset: config.dataset, verdicts: judged },
    null,
    1,
  );
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: config.verdictFile }).click();
}

/** Once the storage has failed, the verdicts in memory are the only whole ones. */
function withStorage(use) {
  try {
    if (byId("no-storage").hidden) use();
  } catch {
    byId("no-storage").hidden = false;
  }
}
