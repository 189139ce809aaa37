// Keys work while the focus is inside the explorer. Escape hands them back to the notebook.

import { fill, h } from "./dom.js";
import { shownStops } from "./rail.js";
import { runCurrent } from "./run.js";
import { selectNeighbour } from "./selection.js";
import { currentTab, offeredTabs } from "./tabs.js";
import { verifyTrace } from "./trials.js";

const KEY_CAPS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

/** What the keys do here, under the words that the list of keys gives them. */
function keyActions(app) {
  const flip = (field) => () => app.set({ [field]: !app.state[field] });
  const tell = (name, detail) => () => app.root.dispatchEvent(new CustomEvent(name, { detail }));
  const goTo = (pick) => () => {
    const field = app.state.steering;
    const stops = shownStops(app, field);
    app.set({ [field]: pick(stops, stops.indexOf(app.state[field])) ?? app.state[field] });
  };
  const nextTab = () => {
    const tabs = offeredTabs(app);
    app.set({ tab: tabs[(tabs.indexOf(currentTab(app)) + 1) % tabs.length].id });
  };
  return {
    ...(!app.pane && {
      "previous, next step": { ArrowLeft: goTo((stops, at) => stops[at - 1]), ArrowRight: goTo((stops, at) => stops[at + 1]) },
      "first, last step": { Home: goTo((stops) => stops[0]), End: goTo((stops) => stops.at(-1)) },
      "hide unchanged steps": { h: flip("hideUnchanged") },
    }),
    "previous, next line": { ArrowUp: () => selectNeighbour(app, -1), ArrowDown: () => selectNeighbour(app, 1) },
    "clear the selection": { Backspace: () => app.set({ selection: null }) },
    "show types": { t: flip("types") },
    ...(app.pipelines && {
      "steer A, B": { a: () => app.set({ steering: "step" }), b: () => app.set({ steering: "step_b" }) },
    }),
    ...(app.rail && !app.pane && {
      "next tab": { v: nextTab },
      "run this step": { r: () => runCurrent(app) },
      ...(!app.readonly && { "verify every step": { c: () => verifyTrace(app) } }),
      find: { "/": tell("xp-find") },
      "next, previous match": { n: tell("xp-match", 1), N: tell("xp-match", -1) },
      "this list": { "?": flip("showKeys") },
    }),
    ...(app.editable && { "edit the source, the passes": { e: tell("xp-edit", "source"), p: tell("xp-edit", "passes") } }),
  };
}

export function keyList(app) {
  const cap = (key) => h("kbd", KEY_CAPS[key] ?? (/^[A-Z]$/.test(key) ? `⇧${key}` : key.length > 1 ? key : key.toUpperCase()));
  const hints = Object.entries(keyActions(app)).map(([words, keys]) => h("span.xp-hint", Object.keys(keys).map(cap), words));
  const list = h(".xp-keys");
  const draw = () => fill(list, app.state.showKeys && hints);
  app.watch(["showKeys"], draw);
  return draw();
}

export function installKeyboard(app) {
  const { root, signal } = app;
  const actions = Object.assign({}, ...Object.values(keyActions(app)));

  // Without this attribute JupyterLab takes the keys too, and a stray `b` inserts a cell.
  root.setAttribute("data-lm-suppress-shortcuts", "true");
  root.tabIndex = 0;
  const onKey = (event) => {
    if (event.defaultPrevented) {
      // A panel has used the key.
    } else if (event.key === "Escape") {
      event.target.blur();
      root.closest(".jp-Cell")?.focus({ preventScroll: true });
    } else if (event.ctrlKey || event.metaKey || event.altKey) {
      return;
    } else if (event.target.matches("input:not([type=checkbox]), select, textarea") || !Object.hasOwn(actions, event.key)) {
      return event.stopPropagation(); // the notebook would cancel a slider's arrow keys
    } else {
      actions[event.key]();
    }
    event.preventDefault();
    event.stopPropagation();
  };
  root.addEventListener("keydown", onKey, { signal });

  // Redrawing a panel may remove the focused button, and the keys would then go to the notebook.
  let focused = root.contains(document.activeElement) ? document.activeElement : null;
  root.addEventListener("focusin", (event) => (focused = event.target), { signal });
  const observer = new MutationObserver(() => {
    if (focused && !focused.isConnected && document.activeElement === document.body) root.focus({ preventScroll: true });
  });
  observer.observe(root, { childList: true, subtree: true });
  signal.addEventListener("abort", () => observer.disconnect());
}
