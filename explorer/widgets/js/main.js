// The entry point: the whole explorer, or one pane of it.

import { createApp, viewOf } from "./app.js";
import { dim, errorBox, fill, h } from "./dom.js";
import { footer, stepHead, topBar } from "./frame.js";
import { installKeyboard } from "./keyboard.js";
import { progressBar } from "./progress.js";
import { railOf } from "./rail.js";
import { installTrials } from "./run.js";
import { installSelection, light } from "./selection.js";
import { currentTab, PANES } from "./tabs.js";
import { timingStrip } from "./timing.js";

export function render({ model, el }) {
  const life = new AbortController();
  const root = h(".xp.xp-theme", { role: "group", "aria-label": "explorer" });
  const app = createApp(model, root, life.signal);
  const body = h(".xp-body");
  const waiting = h(".xp-waiting", h("span.xp-spinner"), dim("Waiting for the kernel…"));
  let showing = null;

  // The old panels stay until the new ones are ready, so that stepping does not flicker.
  async function show() {
    showing?.abort();
    showing = new AbortController();
    const view = viewOf(app, showing.signal);
    const tab = !model.get("_setup").pane ? currentTab(app) : { id: "pane", render: PANES[model.get("_setup").pane] };
    body.append(waiting);
    body.setAttribute("aria-busy", "true");
    const content = await tab.render(view).catch(errorBox);
    if (view.signal.aborted) return;
    fill(body, content).setAttribute("aria-busy", "false");
    light(app);
    root.dispatchEvent(new Event("xp-shown"));
    Object.assign(root.dataset, { step: view.stop, tab: tab.id });
    if (tab.id === "changes") prefetch(app, view.stop + 1);
  }

  installSelection(app);
  installTrials(app);
  installKeyboard(app);
  app.watch(["step", "tab"], show);
  const rail = !model.get("_setup").pane && railOf(app);
  el.append(rail ? fill(root, topBar(app), rail, app.rail.timed && timingStrip(app, rail), stepHead(app), body, footer(app)) : fill(root, body));
  root.append(progressBar(model, life.signal));
  show();
  return () => {
    life.abort();
    showing.abort();
  };
}

/** Ask for the next step while the user reads this one. If that fails, it will say so when shown. */
function prefetch(app, stop) {
  if (app.rail.stops[stop].kind !== "pass" || app.rail.large) return;
  for (const op of ["diff", "remarks", "graph"]) app.ask(op, stop).catch(() => {});
}

export default { render };
