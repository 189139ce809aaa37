// Running steps on seeded inputs, and checking them against the reference.

import { counted, dim, errorBox, fill, h, heading } from "./dom.js";
import { heatMap } from "./heatmap.js";
import { tick } from "./listing.js";

const VERDICTS = {
  identical: "Identical to the reference",
  matches: "Matches the reference",
  differs: "Differs from the reference",
  unchecked: "Not checked: the source gives a new result each time it runs",
};

/** The stop whose program runs for `stop`. The native code is that of the last pass. */
export const runnableStop = (app, stop) => Math.min(stop, app.rail.stops.findLastIndex((s) => s.level !== "native"));

/** True or false once a trial has been checked; otherwise null. */
export function passed(trial) {
  if (trial?.failure || trial?.verdict === "differs") return false;
  return ["identical", "matches"].includes(trial?.verdict) || null;
}

export function installTrials(app) {
  app.watch(["sizes", "seed"], () => app.set({ trials: {} }));
}

/** Run the stops in turn. A change of sizes or seed abandons the rest. */
export async function runStops(app, stops) {
  const { sizes, seed } = app.state;
  const current = () => sizes === app.state.sizes && seed === app.state.seed && !app.signal.aborted;
  const record = (stop, trial) => current() && app.set({ trials: { ...app.state.trials, [stop]: trial } });
  for (const stop of stops) {
    if (!current() || app.state.trials[stop]?.running) continue;
    record(stop, { running: true });
    record(stop, await app.ask("run", stop, { sizes, seed }).catch((error) => ({ failure: error.message })));
  }
}

export function runCurrent(app) {
  app.set({ tab: "run" });
  return runStops(app, [runnableStop(app, app.state.step)]);
}

/** Returns the panel, and a function that runs the step again if it has been run before. */
export function runPanel(view) {
  const { app } = view;
  const stop = runnableStop(app, view.stop);
  const result = h(".xp-result", { "aria-live": "polite" });
  const checks = h(".xp-checks");
  let hasRun = false;
  const again = () => hasRun && runStops(app, [stop]);

  const onchange = ({ target }) => {
    target.value = Math.min(Math.max(Math.round(Number(target.value)) || 0, 0), 2 ** 32 - 1);
    app.set({ seed: Number(target.value) });
    again();
  };
  const seed = h("label.xp-seed", dim("seed"), h("input.xp-box", { type: "number", min: 0, value: app.state.seed, onchange }));
  const worthRunning = (s, index) => s.level !== "native" && (index === 0 || s.changed || index === runnableStop(app, Infinity));
  const everyStop = app.rail.stops.flatMap((s, index) => (worthRunning(s, index) ? [index] : []));
  const runAll = h("button.xp-button", { onclick: () => runStops(app, [...new Set([stop, ...everyStop])]) }, "Run every step");

  function draw() {
    const trial = app.state.trials[stop];
    hasRun ||= Boolean(trial);
    // While a slider moves, the last result stays, faded, so that the page does not jump.
    const stale = (!trial || trial.running) && result.querySelector(".xp-verdict, .xp-error");
    result.classList.toggle("is-stale", Boolean(stale));
    if (!stale) fill(result, drawTrial(app, trial));
    fill(checks, drawChecks(app, stop));
  }
  draw();
  view.watch(["trials"], draw);
  const panel = h(
    "section.xp-run",
    heading("Run", "this step, on random inputs", seed),
    result,
    heading("Check against reference", "same inputs", runAll),
    checks,
  );
  return { panel, again };
}

function drawTrial(app, trial) {
  if (!trial) {
    const start = h("button.xp-button.is-primary", { onclick: () => runCurrent(app) }, "Run this step");
    return h(".xp-invitation", dim("Compile the program as it stands after this step, and see what it computes."), start);
  }
  if (trial.running) return h(".xp-invitation", h("span.xp-spinner"), dim("Compiling and running…"));
  if (trial.failure) return errorBox(trial.failure);
  const good = passed(trial);
  return [
    h(
      `.xp-verdict.is-${trial.verdict}`,
      good !== null && tick(good),
      h("b", VERDICTS[trial.verdict]),
      dim(trial.error === "0" || good === null ? "" : `error ${trial.error} · `, duration(trial.seconds)),
    ),
    trial.outputs.map((value) => heatMap(value, true)),
    trial.printed && h("pre.xp-printed", trial.printed),
    trial.inputs.length > 0 && h(".xp-dim.xp-inputs-title", "Inputs, from their first elements"),
    h(".xp-inputs", trial.inputs.map((value) => heatMap(value, false))),
    trial.omitted > 0 && dim(`and ${counted(trial.omitted, "more value")}`),
  ];
}

function drawChecks(app, current) {
  const trials = Object.entries(app.state.trials);
  if (!trials.length) return h("p.xp-note", "The reference is the source, run by the NumPy interpreter.");
  const logs = trials.filter(([, t]) => t.seconds).map(([, t]) => Math.log10(t.seconds));
  const [low, high] = [Math.min(...logs) - 0.5, Math.max(...logs)];
  const row = ([stop, trial]) => {
    const good = passed(trial);
    const check = trial.running ? dim("running…") : [good !== null && tick(good), trial.verdict ?? "failed"];
    const length = trial.seconds && (100 * (Math.log10(trial.seconds) - low)) / (high - low);
    return h(
      Number(stop) === current ? "tr.is-current" : "tr",
      { onclick: () => app.set({ step: Number(stop) }) },
      h("td", app.rail.stops[stop].label),
      h(`td.is-${good ? "good" : good === false ? "bad" : "open"}`, check),
      h("td.xp-mono.is-number", trial.error),
      h("td.xp-mono.is-number", trial.seconds && duration(trial.seconds)),
      h("td", length && h("i.xp-bar", { style: `width: ${length}%` })),
    );
  };
  const titles = [h("th", "step"), h("th", "check"), h("th.is-number", "max error"), h("th.is-number", "time"), h("th", "log scale")];
  return h("table", h("tr", titles), trials.map(row));
}

export function duration(seconds) {
  const [unit, factor] = seconds < 1e-3 ? ["µs", 1e6] : seconds < 1 ? ["ms", 1e3] : ["s", 1];
  return `${Number((seconds * factor).toPrecision(3))} ${unit}`;
}
