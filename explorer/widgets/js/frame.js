// What surrounds the panels: the top bar, the step's title and tabs, and the footer.

import { dim, fill, h, segmented, withKey } from "./dom.js";
import { tick, tokens } from "./listing.js";
import { runCurrent } from "./run.js";
import { currentTab, offeredTabs } from "./tabs.js";

export function topBar(app) {
  const key = (mark, text) => h("span.xp-rail-key", mark, text);
  return h(
    ".xp-top",
    h("b.xp-mono", app.rail.title),
    h("span.xp-dim.xp-about", app.rail.about),
    key(h("i"), "changed"),
    key(h("i.is-unchanged"), "unchanged"),
    key(tick(true), "matches reference"),
    h("button.xp-button.is-primary.xp-run-button", { onclick: () => runCurrent(app), title: "Run this step (R)" }, "Run"),
  );
}

export function stepHead(app) {
  const head = h(".xp-head");
  function draw() {
    const stop = app.rail.stops[app.state.step];
    const tabs = Object.fromEntries(offeredTabs(app).map((tab) => [tab.label, tab.id]));
    const title = h(".xp-title", h("b", { role: "heading", "aria-level": 3 }, stop.title), h("span", tokens(stop.purpose)));
    fill(head, title, segmented(tabs, currentTab(app).id, (tab) => app.set({ tab })));
  }
  app.watch(["step", "tab"], draw);
  draw();
  return head;
}

export function footer(app) {
  const trail = h("span.xp-about.xp-trail");
  function draw() {
    const key = app.state.selection;
    if (!key) return fill(trail, dim("Click a line, a remark or a node to follow it through every view."));
    const about = (name) => app.root.querySelector(`${withKey(key)}[data-${name}]`)?.dataset[name];
    const name = h("span.xp-mono", key.replace(/#\d+$/, ""));
    const parts = [about("line") && `source line ${about("line")}`, name, about("headline")].filter(Boolean);
    fill(trail, dim("Selected "), parts.map((part, i) => [i > 0 && dim(" › "), part]));
  }
  app.watch(["selection"], draw);
  app.root.addEventListener("xp-shown", draw);
  const hint = (text, ...keys) => h("span.xp-hint", keys.map((key) => h("kbd", key)), text);
  return h(".xp-foot", trail, hint("step", "←", "→"), hint("line", "↑", "↓"), hint("run", "R"), hint("back to notebook", "Esc"));
}
