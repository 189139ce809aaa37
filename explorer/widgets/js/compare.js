// Two pipelines: a rail for each, their measures, and any step of one against any step of the other.

import { diffPanel } from "./diff.js";
import { counted, dim, errorBox, fill, h, spacer } from "./dom.js";
import { toggleButton } from "./frame.js";
import { tick, tokens } from "./listing.js";
import { railOf } from "./rail.js";
import { duration } from "./run.js";

const PIPELINES = { step: "A", step_b: "B" };

export function comparisonFrame(app) {
  const { title, story, parting, ends } = app.pipelines;
  const jump = (label, pair) => pair && h("button.xp-link", { onclick: () => app.set({ step: pair[0], step_b: pair[1] }) }, label);
  const lanes = Object.entries(PIPELINES).map(([field, letter]) => {
    const { stops, failure } = app.pipelines[field];
    const steer = { onclick: () => app.set({ steering: field }), title: `Let ← and → move along ${letter} (${letter})` };
    const tag = h("button.xp-lane-name", steer, h("b", letter), dim(counted(stops.length - 1, "step")));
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
    return h(".xp-compared", measures, diff);
  },
};

async function measureTable(view) {
  const { names, same, measures, sizes } = await view.ask("measures");
  const change = ([a, b]) => (a == null || b == null ? "" : a === b ? "same" : a && b ? `${Number((Math.max(a, b) / Math.min(a, b)).toPrecision(2))}× ${b < a ? "less" : "more"}` : "");
  const cell = ({ label, values, texts }) => {
    const difference = label === "memory" || label === "time" || values[0] === values[1] ? change(values) : `${values[1] > values[0] ? "+" : "−"}${Math.abs(values[1] - values[0])}`;
    return [h("th", label), texts.map((text) => h("td", text)), h("td.xp-dim", difference)];
  };
  async function measure() {
    fill(time, h("th", "time"), h("td", { colspan: 3 }, h("span.xp-spinner"), dim(" compiling and running…")));
    try {
      const { seconds, sizes } = await view.ask("time");
      fill(time, cell({ label: "time", values: seconds, texts: seconds.map(duration) }));
      time.firstChild.append(sizes && dim(` at ${sizes}`));
    } catch (error) {
      fill(time, h("th", "time"), h("td.xp-bad", { colspan: 3 }, error.message));
    }
  }
  const time = h("tr", { "data-measure": "time" }, h("th", "time"), h("td", { colspan: 3 }, h("button.xp-button", { onclick: measure }, "Measure both")));
  const rows = measures.map((item) => h("tr", { "data-measure": item.label }, cell(item)));
  if (sizes) rows.at(-1).firstChild.append(dim(` at ${sizes}`));
  const titles = Object.values(PIPELINES).map((letter, side) => h("th", h("b", letter), ` ${names[side]}`));
  return h(
    "section.xp-measures",
    h("table", h("tr", h("th"), titles, h("th", "B against A")), rows, time),
    same && h("p.xp-sameness", tick(true), "These two programs are the same, but for names."),
  );
}
