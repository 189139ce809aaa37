// Every value of a run as a small heat map, and the selected one in large.

import { counted, errorBox, fill, h, moreButton, scrollWithin } from "./dom.js";
import { largeHeatMap, smallHeatMap } from "./heatmap.js";
import { light } from "./selection.js";

/** Returns the elements, and a function that shows whatever is now selected. */
export function tensorGallery(app, stop, trial) {
  const gallery = h(".xp-gallery", { role: "group", "aria-label": "Values" });
  const closeUp = h(".xp-close-up");
  const pageSize = trial.values.length;
  const ask = (op, args) => app.ask(op, stop, { ...trial.choices, ...args });
  const known = new Map();
  let shown = null;
  let asked = 0;

  /** The small maps from `start` on, and a button for the page after. */
  function page(values, start) {
    for (const value of values) known.set(value.index, value);
    const next = start + values.length;
    const rest = trial.keys.length - next;
    const load = async () => page(await ask("values", { start: next }), next);
    const maps = values.map((value) => smallHeatMap(value, () => open(value.index)));
    return [...maps, rest > 0 && moreButton(`${counted(rest, "more value")}`, load)];
  }

  async function bringIntoView(index) {
    const find = () => gallery.querySelector(`[data-value="${index}"]`);
    if (!find() && !app.readonly && asked > 1) {
      const start = index - (index % pageSize);
      const values = await ask("values", { start }).catch(() => null);
      if (!values || shown !== index) return;
      const back = h("button.xp-more", { onclick: () => fill(gallery, page(trial.values, 0)) }, `${counted(start, "earlier value")}`);
      fill(gallery, start > 0 && back, page(values, start));
      light(app);
    }
    for (const map of gallery.querySelectorAll(".xp-heat")) map.setAttribute("aria-pressed", map === find());
    if (find() && asked > 1) scrollWithin(gallery, find(), 6);
  }

  async function open(index, part = {}) {
    const mine = ++asked;
    const small = known.get((shown = index));
    bringIntoView(index);
    const isWhole = small && small.role !== "weight" && !small.block && !small.moved && !part.plane;
    const value = isWhole ? small : await ask("tensor", { index, ...part }).catch((error) => (error.absent && small) || error);
    if (mine !== asked) return;
    const focused = closeUp.contains(document.activeElement) && document.activeElement.ariaLabel;
    const look = app.readonly ? null : (other) => open(index, other);
    fill(closeUp, value instanceof Error ? errorBox(value) : largeHeatMap(value, look, part.zoom));
    [...closeUp.querySelectorAll("[aria-label]")].find((element) => element.ariaLabel === focused)?.focus({ preventScroll: true });
  }

  function follow() {
    const key = app.state.selection;
    if (key && trial.keys[shown] !== key && trial.keys.includes(key)) open(trial.keys.indexOf(key));
    else if (shown === null && trial.keys.length) open(trial.result);
  }

  fill(gallery, page(trial.values, 0));
  follow();
  requestAnimationFrame(() => {
    const selected = gallery.querySelector("[aria-pressed=true]");
    if (selected && trial.keys[shown] === app.state.selection) scrollWithin(gallery, selected, 6);
  });
  return { elements: [gallery, closeUp], follow };
}
