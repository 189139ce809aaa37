// The entry point: the whole explorer, one pane of it, or two pipelines side by side.

import { createApp, viewOf } from "./app.js";
import { workbench } from "./bench.js";
import { verdictBanner } from "./checks.js";
import { comparisonFooter, comparisonFrame, comparisonTab } from "./compare.js";
import { dim, errorBox, fill, h } from "./dom.js";
import { findBar } from "./find.js";
import { failureBanner, footer, stepHead, topBar } from "./frame.js";
import { restoreHearing } from "./hearing.js";
import { installKeyboard } from "./keyboard.js";
import { prefetch } from "./prefetch.js";
import { progressBar } from "./progress.js";
import { railOf } from "./rail.js";
import { installSelection, light } from "./selection.js";
import { currentTab, PANES } from "./tabs.js";
import { timingStrip } from "./timing.js";
import { installTrials } from "./trials.js";

export function render({ model, el }) {
  restoreHearing(model).catch(console.warn);
  const life = new AbortController();
  const root = h(".xp.xp-theme", { role: "group", "aria-label": "explorer" });
  const [top, above, below] = [h("div"), h("div"), h("div")];
  const body = h(".xp-body");
  const waiting = h(".xp-waiting", h("span.xp-spinner"), dim("Waiting for the kernel…"));
  const bench = workbench(model, life.signal);
  let app, opened, showing;

  // The old panels stay until the new ones are ready, so that stepping does not flicker.
  async function show() {
    showing?.abort();
    showing = new AbortController();
    const view = viewOf(app, showing.signal);
    const tab = app.pipelines ? comparisonTab : app.pane ? { id: "pane", render: PANES[app.pane] } : currentTab(app);
    body.append(waiting);
    body.setAttribute("aria-busy", "true");
    const content = await tab.render(view).catch(errorBox);
    if (view.signal.aborted) return;
    fill(body, content).setAttribute("aria-busy", "false");
    light(app);
    root.dispatchEvent(new Event("xp-shown"));
    Object.assign(root.dataset, { step: view.stop, tab: tab.id, revision: app.revision });
    if (tab.id === "changes") prefetch(view);
  }

  // An edit makes a new trace, and so a new app. Only the editor stays, with its focus and its undo.
  function open() {
    opened?.abort();
    opened = new AbortController();
    app = createApp(model, root, opened.signal, app?.state);
    installSelection(app);
    installTrials(app, model);
    installKeyboard(app);
    app.watch(["step", "step_b", "tab", "function"], show);
    if (app.pipelines) {
      fill(above, comparisonFrame(app));
      fill(below, comparisonFooter());
    } else if (!app.pane) {
      const rail = railOf(app);
      fill(top, topBar(app));
      bench.serve(app);
      fill(above, rail, app.rail.timed && timingStrip(app, rail.firstChild), failureBanner(app), verdictBanner(app), stepHead(app), findBar(app));
      fill(below, footer(app));
    }
    show();
  }

  el.append(fill(root, top, bench.element, above, body, below, progressBar(model, life.signal)));
  open();
  model.on("change:_setup", open);
  return () => {
    model.off("change:_setup", open);
    for (const controller of [life, opened, showing]) controller.abort();
  };
}

export default { render };
