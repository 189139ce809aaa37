// What surrounds the panels: the top bar, the step's title and tabs, and the footer.

import { verifyButton } from "./checks.js";
import { counted, dim, fill, h, segmented } from "./dom.js";
import { exportButton } from "./export.js";
import { keyList } from "./keyboard.js";
import { tick, tokens } from "./listing.js";
import { runCurrent } from "./run.js";
import { currentTab, offeredTabs } from "./tabs.js";
import { historyStrip, trail } from "./trail.js";

/** The buttons of the top bar. Each is made from the app, and may be nothing. */
const ACTIONS = [
  (app) => app.editable && toggleButton(app, "editing", ".xp-button", "Edit", "Edit the source and the passes (E)"),
  (app) => exportButton(app),
  (app) => verifyButton(app),
  (app) => h("button.xp-button.is-primary.xp-run-button", { onclick: () => runCurrent(app), title: "Run this step (R)" }, "Run"),
];

/** A button that is pressed while a field of the state is true. */
export function toggleButton(app, field, classes, label, title) {
  const button = h(`button${classes}`, { title, onclick: () => app.set({ [field]: !app.state[field] }) }, label);
  const update = () => button.setAttribute("aria-pressed", app.state[field]);
  app.watch([field], update);
  update();
  return button;
}

export function topBar(app) {
  const key = (mark, text) => h("span.xp-rail-key", mark, text);
  return h(
    ".xp-top",
    h("b.xp-mono", app.rail.title),
    h("span.xp-dim.xp-about", app.rail.about),
    key(h("i"), "changed"),
    key(h("i.is-unchanged"), "unchanged"),
    key(tick(true), "matches reference"),
    toggleButton(app, "hideUnchanged", ".xp-check", "Hide unchanged", "Hide the steps that changed nothing (H)"),
    ACTIONS.map((make) => make(app)),
  );
}

/** The error of the pass that ended the trace. */
export function failureBanner({ rail: { failure } }) {
  if (!failure) return null;
  const skipped = failure.skipped > 0 && ` The ${failure.skipped > 1 ? counted(failure.skipped, "step") : "step"} after it did not run.`;
  return h(
    ".xp-failure",
    { role: "alert", tabindex: -1 },
    h("p", tick(false), h("b", tokens(failure.message))),
    failure.places && h("pre", failure.places),
    h("p", dim("The steps before it are shown.", skipped)),
  );
}

export function stepHead(app) {
  const head = h(".xp-head");
  const find = toggleButton(app, "finding", ".xp-find-button", "Find", "Search this step, or choose a function (/)");
  const [title, tabs] = [h(".xp-title"), h("div")];
  function draw() {
    const stop = app.rail.stops[app.state.step];
    const offered = Object.fromEntries(offeredTabs(app).map((tab) => [tab.label, tab.id]));
    const hadFocus = tabs.contains(document.activeElement);
    fill(title, h("b", { role: "heading", "aria-level": 3 }, stop.title), h("span", tokens(stop.purpose)));
    fill(tabs, segmented(offered, currentTab(app).id, (tab) => app.set({ tab })));
    if (hadFocus) tabs.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  }
  app.watch(["step", "tab"], draw);
  draw();
  return fill(head, title, tabs, find);
}

export const keyHint = (text, ...keys) => h("span.xp-hint", keys.map((key) => h("kbd", key)), text);

export function footer(app) {
  const allKeys = toggleButton(app, "showKeys", ".xp-hint", [h("kbd", "?"), "all keys"]);
  return [historyStrip(app), keyList(app), h(".xp-foot", trail(app), keyHint("step", "←", "→"), keyHint("line", "↑", "↓"), allKeys, !app.readonly && keyHint("back to notebook", "Esc"))];
}
