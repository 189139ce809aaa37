// One selection links every panel. Whatever has a `data-key` can be clicked, and lights up.

import { withKey } from "./dom.js";
import { installLineage, relativesAt } from "./lineage.js";

const HUES = 8;

/** Source lines take turns at a few colours. The line's number always goes with its colour. */
export const hueOf = (line) => line % HUES;

export function installSelection(app) {
  installLineage(app);
  const onclick = (event) => {
    const target = event.target.closest("[data-key]");
    const hasDragged = () => !getSelection().isCollapsed && app.root.contains(getSelection().anchorNode); // lays the page out
    if (target && !hasDragged()) pickElement(app, target);
  };
  app.root.addEventListener("click", onclick, { signal: app.signal });
  app.watch(["selection", "thread"], () => light(app));
}

/** A panel that shows another stop than the current one says so with `data-at`. */
function pickElement(app, element) {
  app.pick(element.dataset.key, Number(element.closest("[data-at]")?.dataset.at ?? app.state.step));
}

/** Mark the selection, what it became, the value that a remark ties it to, and its callers. Call this after adding elements. */
export function light(app) {
  const { root, state } = app;
  const { selection } = state;
  const mark = (name, selector) => {
    for (const element of root.querySelectorAll(`.${name}`)) element.classList.remove(name);
    for (const element of selector ? root.querySelectorAll(selector) : []) element.classList.add(name);
  };
  const selected = selection && withKey(selection);
  const key = selection && CSS.escape(selection);
  const related = selected && root.querySelector(`${selected}[data-related]`)?.dataset.related;
  mark("is-selected", selected && `${selected}, [data-head="${key}"], [data-tail="${key}"]`);
  mark("is-related", selected && `[data-callee="${key}"], [data-members~="${key}"]${related ? `, ${withKey(related)}` : ""}`);

  const [line] = state.thread?.lines ?? [];
  root.style.setProperty("--xp-followed", line ? `var(--xp-hue-${hueOf(line)})` : "var(--xp-blue)");
  const relatives = relativesAt(state.thread, state.step);
  const hues = new Map(); // of a statement's several lines, only the first has a number
  for (const element of root.querySelectorAll(":is(.xp-line, .xp-node)[data-key]:not(.xp-follow *)")) {
    const { dataset } = element;
    element.classList.toggle("is-followed", relatives.has(dataset.key));
    if (dataset.line) hues.set(dataset.key, hueOf(Number(dataset.line)));
    if (hues.has(dataset.key)) dataset.hue = hues.get(dataset.key);
  }
}

/** Move the selection to the next or the previous line: in the column that has the focus, if one has. */
export async function selectNeighbour(app, direction) {
  const drawings = []; // a listing may not have drawn its lines that are out of view
  app.root.dispatchEvent(new CustomEvent("xp-lines-wanted", { detail: drawings }));
  await Promise.all(drawings);
  const column = app.root.contains(document.activeElement) && document.activeElement.closest(".xp-column");
  const scope = column || app.root.querySelector(".xp-column") || app.root;
  const lines = [...scope.querySelectorAll(":is(.xp-line, .xp-column .xp-node)[data-key]")];
  const byKey = new Map(lines.map((line) => [line.dataset.key, line]));
  const keys = [...byKey.keys()];
  const at = keys.indexOf(app.state.selection);
  const near = at < 0 && (scope.querySelector(".is-focus[data-key]") ?? scope.querySelector(".xp-line.is-followed[data-key]"));
  const next = near || byKey.get(at < 0 ? keys.at(direction > 0 ? 0 : -1) : keys[at + direction]);
  if (next) pickElement(app, next);
}
