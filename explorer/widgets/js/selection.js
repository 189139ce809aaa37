// One selection links every panel. Whatever has a `data-key` can be clicked, and lights up.

import { withKey } from "./dom.js";

export function installSelection(app) {
  app.root.addEventListener("click", (event) => {
    const key = event.target.closest("[data-key]")?.dataset.key;
    const dragged = !getSelection().isCollapsed && app.root.contains(getSelection().anchorNode);
    if (key && !dragged) app.set({ selection: key });
  });
  app.watch(["selection"], () => light(app));
}

/** Mark the selection, the value that a remark ties it to, and its callers. Call this after adding elements. */
export function light({ root, state: { selection } }) {
  const mark = (name, selector) => {
    for (const element of root.querySelectorAll(`.${name}`)) element.classList.remove(name);
    for (const element of selector ? root.querySelectorAll(selector) : []) element.classList.add(name);
  };
  const selected = selection && withKey(selection);
  const key = selection && CSS.escape(selection);
  const related = selected && root.querySelector(`${selected}[data-related]`)?.dataset.related;
  mark("is-selected", selected && `${selected}, [data-head="${key}"], [data-tail="${key}"]`);
  mark("is-related", selected && `[data-callee="${key}"], [data-members~="${key}"]${related ? `, ${withKey(related)}` : ""}`);
}

/** Move the selection to the next or the previous line. */
export function selectNeighbour(app, direction) {
  const lines = [...app.root.querySelectorAll(".xp-line[data-key]")];
  const keys = [...new Set(lines.map((line) => line.dataset.key))];
  const at = keys.indexOf(app.state.selection);
  const next = at < 0 ? keys.at(direction > 0 ? 0 : -1) : keys[at + direction];
  if (next) app.set({ selection: next });
}
