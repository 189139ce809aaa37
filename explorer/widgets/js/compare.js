// Two pipelines: a rail for each, their measures, and any step of one against any step of the other.

import { diffPanel } from "./diff.js";
import { counted, dim, errorBox, fill, h, spacer } from "./dom.js";
import { keyHint, toggleButton } from "./frame.js";
import { tick, tokens } from "./listing.js";
import { railOf } from "./rail.js";
import { duration } from "./trials.js";

const PIPELINES = { step: "A", step_b: "B" };

export function comparisonFrame(app) {
  const { title, story, parting, ends } = app.pipelines;
  const jump = (label, pair) => pair && h("button.xp-link", { onclick: () => app.set({ step: pair[0], step_b: pair[1] }) }, label);
  const lanes = Object.entries(PIPELINES).map(([field, letter]) => {
    const { stops, failure } = app.pipelines[field];
    const steer = { onclick: () => app.set({ steering: field }), title: `Let ← and → move along ${letter} (${letter})` };
    const tag = h("button.xp-pipeline-name", steer, h("b", letter), dim(counted(stops.length - 1, "step")));
    const update = () => tag.setAttribute("aria-pressed", app.state.steering === field);
    app.watch(["steering"], update);
    update();
    return h(".xp-pipeline", { "data-pipeline": letter, title: failure?.message.map(([text]) => text).join("") }, tag, railOf(app, field));
  });
  return [
    h(".xp-top", h("b.xp-mono", title), h("span.xp-dim.xp-about", "two pipelines"), toggleButton(app, "hideUnchanged", ".xp-check", "Hide unchanged", "Hide the steps that changed nothing (H)")),
    lanes,
    h(".xp-head.xp-story", h("span", tokens(story)), spacer(), jump("Where they part", parting), jump("Both ends", ends)),
  ];
}

export const comparisonTab = {
  id: "compare",
  async render(view) {
    const { app } = view;
    const stop = [app.state.step, app.state.step_b];
    const pair = { ...view, stop, sides: Object.values(PIPELINES), ask: (op, args) => app.ask(op, stop, args) };
    const [measures, diff] = await Promise.all([measureTable(pair).catch(errorBox), diffPanel(pair).catch(errorBox)]);
    return h("div", measures, diff);
  },
};

async function measureTable(view) {
  const { names, same, measures, sizes } = await view.ask("measures");
  const table = h("table", { "aria-live": "polite" });
  const at = (text) => text && ` at ${text}`;
  const columns = measures.map((item) => ({ ...item, about: item.label === "memory" && at(sizes) }));

  function draw(time) {
    const all = [...columns, { label: "time", values: [], ...time }];
    const side = (letter, i) =>
      h("tr", h("th", h("b", letter), ` ${names[i]}`), all.map(({ label, texts, other }) => (texts ? h("td", { "data-measure": label }, texts[i]) : i === 0 && h("td", { rowspan: 2 }, other))));
    fill(
      table,
      h("tr", h("th"), all.map(({ label, about }) => h("th", label, about))),
      Object.values(PIPELINES).map(side),
      h("tr", h("th", "B against A"), all.map((item) => h("td.xp-dim", differenceOf(item)))),
    );
  }

  async function measure() {
    draw({ other: [h("span.xp-spinner"), dim(" running…")] });
    try {
      const { seconds, sizes } = await view.ask("time");
      draw({ values: seconds, texts: seconds.map(duration), about: at(sizes) });
    } catch (error) {
      draw({ other: h("span.xp-bad", error.message) });
    }
  }

  draw({ other: h("button.xp-button", { onclick: measure, title: "Compile and run both, on seeded inputs" }, "Measure") });
  return h("section.xp-measures", table, same && h("p.xp-sameness", tick(true), "The same program, but for names."));
}

function differenceOf({ label, values: [a, b] }) {
  if (a == null || b == null) return "";
  if (a === b) return "same";
  if (label !== "time") return `${b > a ? "+" : "−"}${Math.abs(b - a).toLocaleString("en")}${label === "memory" ? " B" : ""}`;
  const factor = Number((Math.max(a, b) / Math.min(a, b)).toPrecision(2));
  return factor < 1.15 ? "level" : `${factor}× ${b < a ? "faster" : "slower"}`;
}

export function comparisonFooter() {
  return h(".xp-foot", h("span.xp-about.xp-dim", "Click a step on each rail."), keyHint("choose a rail", "A", "B"), keyHint("step", "←", "→"), keyHint("back to notebook", "Esc"));
}
