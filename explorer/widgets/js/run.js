// Running a step on seeded or given inputs, and showing what it computes.

import { checksTable } from "./checks.js";
import { counted, dim, errorBox, fill, h, heading, picker, segmented } from "./dom.js";
import { tick, tokens } from "./listing.js";
import { light } from "./selection.js";
import { tensorGallery } from "./tensors.js";
import { duration, passed, runnableStop, runStops } from "./trials.js";

const VERDICTS = {
  identical: "Identical to the reference",
  matches: "Matches the reference",
  differs: "Differs from the reference",
  unchecked: "Not checked",
};
const INPUT_WORDS = { seeded: "random inputs", given: "the given inputs", finding: "the input that shows the fault" };

export function runCurrent(app) {
  app.set({ tab: "run" });
  return runStops(app, [runnableStop(app, app.state.step)]);
}

/** Returns the panel, and a function that runs the step again if it has been run before. */
export function runPanel(view) {
  const { app } = view;
  const stop = runnableStop(app, view.stop);
  const head = h("div");
  const result = h(".xp-result");
  const checks = h("div");
  let hasRun = false;
  let drawn = null;
  let gallery = null;
  const again = () => hasRun && runStops(app, [stop]);

  function choose(changes) {
    app.set(changes);
    again();
  }

  function drawHead() {
    const { inputs, given, report, seed, entry } = app.state;
    const onchange = ({ target }) => {
      target.value = Math.min(Math.max(Math.round(Number(target.value)) || 0, 0), 2 ** 32 - 1);
      choose({ seed: Number(target.value) });
    };
    const box = h("label.xp-seed", dim("seed"), h("input.xp-box", { type: "number", min: 0, value: seed, disabled: app.readonly, onchange }));
    const hasFinding = !app.readonly && report?.verdicts.some((verdict) => verdict.finding?.inputs.length);
    const sources = { Random: "seeded", ...(given && { Given: "given" }), ...(hasFinding && { Fault: "finding" }) };
    const source = Object.keys(sources).length > 1 && segmented(sources, inputs, (chosen) => choose({ inputs: chosen }));
    const entries = drawn?.entries ?? [];
    const functions = picker("function to run", entries, entry ?? drawn?.entry, (name) => choose({ entry: name }));
    fill(head, heading("Run", `this step, on ${INPUT_WORDS[inputs]}`, functions, source, inputs === "seeded" && box));
  }

  function draw() {
    const trial = app.state.trials[stop];
    hasRun ||= Boolean(trial);
    // While a slider moves, the last result stays, faded, so that the page does not jump.
    const stale = (!trial || trial.running) && result.querySelector(".xp-verdict, .xp-error");
    result.classList.toggle("is-stale", Boolean(stale));
    result.inert = Boolean(stale);
    if (!stale && (trial !== drawn || !trial)) {
      drawn = trial;
      gallery = trial?.values ? tensorGallery(app, stop, trial) : null;
      fill(result, drawTrial(app, trial, gallery));
      if (trial?.entries?.length > 1) drawHead();
      light(app);
    }
    const focused = checks.contains(document.activeElement) && document.activeElement.textContent;
    fill(checks, checksTable(app, stop));
    [...checks.querySelectorAll("button")].find((button) => button.textContent === focused)?.focus({ preventScroll: true });
  }

  drawHead();
  draw();
  view.watch(["trials", "report", "verifying"], draw);
  view.watch(["inputs", "given", "report"], drawHead);
  view.watch(["given"], again);
  view.watch(["selection"], () => gallery?.follow());
  // Once the user has run something, stepping along the rail keeps running.
  if (!app.state.trials[stop] && (app.readonly || (app.state.hasRun && !app.rail.large))) runStops(app, [stop]);
  return { panel: h("section.xp-run", head, result, checks), again };
}

function drawTrial(app, trial, gallery) {
  if (!trial) {
    const start = h("button.xp-button.is-primary", { onclick: () => runCurrent(app) }, "Run this step");
    return h(".xp-invitation", dim("Compile the program as it stands after this step, and see every value that it computes."), start);
  }
  if (trial.running) return h(".xp-invitation", h("span.xp-spinner"), dim("Compiling and running…"));
  if (trial.failure) return trial.absent ? h(".xp-invitation", dim("This page holds no run of this step.")) : errorBox(trial.failure);
  const good = passed(trial);
  const figures = [trial.error !== "0" && good && `error ${trial.error}`, trial.seconds && duration(trial.seconds)];
  return [
    h(
      `.xp-verdict.is-${trial.verdict}`,
      { role: "status" },
      good !== null && tick(good),
      h("b", VERDICTS[trial.verdict]),
      dim(figures.filter(Boolean).join(" · ")),
      trial.remark.length > 0 && h("p", tokens(trial.remark)),
    ),
    gallery.elements,
    trial.printed && h("pre.xp-printed", { tabindex: 0, "aria-label": "Printed" }, trial.printed),
    trial.kernels.length > 0 && kernelTimes(trial),
  ];
}

function kernelTimes({ kernels, other_kernels: others }) {
  const total = kernels.reduce((sum, kernel) => sum + kernel.seconds, 0);
  const row = ({ name, calls, seconds }) =>
    h(
      "tr",
      { "data-key": name },
      h("td.xp-mono", h("button", { title: name }, name)),
      h("td.is-number.xp-dim", `${calls}×`),
      h("td.xp-mono.is-number", duration(seconds)),
      h("td.is-number.xp-dim", `${Math.round((100 * seconds) / total)}%`),
      h("td", h("i.xp-bar", { style: `width: ${(100 * seconds) / kernels[0].seconds}%` })),
    );
  const summary = h("summary", h("b", "Time per kernel"), dim(`${counted(kernels.length + others, "kernel")}, slowest first`));
  return h("details.xp-kernel-times.xp-figures", { open: kernels.length <= 6 }, summary, h("div", h("table", kernels.map(row))));
}
