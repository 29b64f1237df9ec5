// The list of findings: filtering it, moving through it and giving verdicts.

import { shownLayers, showOnly } from "./controls.js";
import { byId, counted, element, inWords } from "./dom.js";
import { hideEvidence, showEvidence } from "./evidence.js";
import { loadVerdicts, saveVerdicts, setVerdict, verdictOf } from "./verdicts.js";

const VERDICT_KEYS = { r: "real", f: "false", u: "unsure" };
const STEP_KEYS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };

/** While a finding is open the inferred map makes way for its evidence. */
const LAYERS_IN_REVIEW = ["reference", "fixes", "traces"];

export class Review {
  #current = null;
  #layersBefore = null;

  /** `map` is null without WebGL, and the review goes on without it. */
  constructor(map, findings, onOpen) {
    Object.assign(this, { map, findings, onOpen });
    this.items = findings.map((finding) => listItem(finding, () => this.open(finding)));
    byId("finding-list").replaceChildren(...this.items);
    byId("filters").addEventListener("change", () => this.#refresh());
    byId("save").onclick = () => this.save();
    byId("previous").onclick = () => this.step(-1);
    byId("next").onclick = () => this.step(1);
    for (const button of verdictButtons()) button.onclick = () => this.judge(button.value);
    document.addEventListener("keydown", (event) => this.#onKey(event));
    window.addEventListener("storage", () => this.#reload());
    this.#reload();
  }

  async open(finding) {
    this.onOpen();
    if (this.map && !this.#current) {
      this.#layersBefore = shownLayers();
      showOnly(this.map, LAYERS_IN_REVIEW);
    }
    const hadFocus = byId("finding-list").contains(document.activeElement);
    this.#current = finding;
    this.#refresh();
    byId("finding").parentElement.scrollTop = 0;
    if (hadFocus) this.items[finding.row].focus({ preventScroll: true });
    this.items[finding.row].scrollIntoView({ block: "nearest" });
    byId("workbench").scrollIntoView();
    await showEvidence(this.map, finding);
  }

  close() {
    if (!this.#current) return;
    this.#current = null;
    this.#refresh();
    hideEvidence(this.map);
    if (this.map) showOnly(this.map, this.#layersBefore);
  }

  /** Open the next or the previous finding that the filters let through. With none open, resume the review. */
  step(direction) {
    const listed = this.findings.filter(passesFilters);
    const row = this.#current?.row;
    let next = listed.find((finding) => !verdictOf(finding)) ?? listed[0];
    if (this.#current) {
      next =
        direction > 0 ? listed.find((each) => each.row > row) : listed.findLast((each) => each.row < row);
    }
    if (next) this.open(next);
  }

  /** Give a verdict and move on. Giving the same one again takes it back. */
  judge(verdict) {
    if (!this.#current) return;
    const isRepeated = verdictOf(this.#current) === verdict;
    setVerdict(this.#current, isRepeated ? undefined : verdict);
    this.#refresh();
    if (!isRepeated) this.step(1);
  }

  /** A phone has no room for the command while a finding is open, until it is needed. */
  save() {
    saveVerdicts(this.findings);
    byId("handover").classList.add("saved");
    byId("command").scrollIntoView({ block: "nearest" });
  }

  #onKey(event) {
    const isArrow = event.key.startsWith("Arrow");
    const key = isArrow ? event.key : event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || byId("enlarged").open) return;
    if (isArrow && !byId("finding-list").contains(event.target)) return;
    if (key in STEP_KEYS) this.step(STEP_KEYS[key]);
    else if (key in VERDICT_KEYS && !event.repeat) this.judge(VERDICT_KEYS[key]);
    else return;
    event.preventDefault();
  }

  #reload() {
    loadVerdicts();
    this.#refresh();
  }

  #refresh() {
    const current = this.#current;
    const counts = { real: 0, false: 0, unsure: 0 };
    const tabStop = current ?? this.findings.find(passesFilters);
    for (const finding of this.findings) {
      const [item, verdict] = [this.items[finding.row], verdictOf(finding)];
      if (verdict) counts[verdict]++;
      item.hidden = finding !== current && !passesFilters(finding);
      item.tabIndex = finding === tabStop ? 0 : -1;
      item.setAttribute("aria-current", finding === current);
      if (item.dataset.verdict !== (verdict ?? ""))
        item.dataset.verdict = item.lastChild.textContent = verdict ?? "";
    }
    const judged = counts.real + counts.false + counts.unsure;
    byId("progress").textContent = `${judged} of ${this.findings.length} judged`;
    byId("tally").textContent = `${counts.real} real, ${counts.unsure} unsure, ${counts.false} false.`;
    byId("to-dismiss").textContent = counted(counts.false, "finding", "findings");
    byId("save").disabled = !judged;
    byId("finding").hidden = byId("verdicts").hidden = !current;
    byId("finding-place").textContent = current ? `${current.row + 1} of ${this.findings.length}` : "";
    for (const button of verdictButtons()) {
      button.setAttribute("aria-pressed", Boolean(current) && verdictOf(current) === button.value);
    }
  }
}

const verdictButtons = () => byId("verdicts").querySelectorAll("[value]");

function passesFilters(finding) {
  const kind = byId("kind").value;
  return (!kind || finding.values.kind === kind) && !(byId("open-only").checked && verdictOf(finding));
}

function listItem({ row, values }, onclick) {
  const facts = [values.name, `${Math.round(values.length_m)} m`, counted(values.passes, "pass", "passes")];
  const text = [
    element("b", {}, inWords(values.kind)),
    element("small", {}, facts.filter(Boolean).join(" · ")),
  ];
  const parts = [element("span", {}, row + 1), element("span", {}, ...text), element("em", {})];
  return element("button", { type: "button", onclick }, ...parts);
}
