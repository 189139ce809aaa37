// The runs and the verdicts that the page has so far, and the marks that they put on the rail.

const PASSING = ["identical", "matches"];

/** The stop whose program runs for `stop`. The native code is that of the last pass. */
export const runnableStop = (app, stop) => Math.min(stop, app.rail.stops.findLastIndex((s) => s.level !== "native"));

/** True or false once a trial has been checked; otherwise null. */
export const passed = (trial) => (trial?.verdict === "differs" ? false : PASSING.includes(trial?.verdict) || null);

/** The same for a verdict of `verify`. */
export const upheld = (verdict) => (verdict?.status.endsWith("wrong") ? false : PASSING.includes(verdict?.status) || null);

export function installTrials(app, model) {
  const fromPython = () => {
    const [given, report] = [model.get("_given") ?? null, model.get("_verdicts") ?? null];
    if (given?.version !== app.state.given?.version) {
      app.set({ given, inputs: given ? "given" : "seeded", sizes: { ...app.state.sizes, ...given?.sizes } });
    }
    app.set({ report, ...(app.state.inputs === "finding" && report !== app.state.report && { inputs: "seeded" }) });
  };
  Object.assign(app.state, { inputs: "seeded", given: null, entry: null, report: null, verifying: false, hasRun: false });

  const sizesOfInputs = () => ({ given: app.state.given, finding: firstFinding(app)?.finding })[app.state.inputs]?.sizes ?? {};
  const agree = () => Object.entries(sizesOfInputs()).every(([name, size]) => app.state.sizes[name] === size);
  app.watch(["sizes", "seed", "inputs", "given", "entry"], () => app.set({ trials: {} }));
  app.watch(["inputs"], () => agree() || app.set({ sizes: { ...app.state.sizes, ...sizesOfInputs() } }));
  app.watch(["sizes"], () => agree() || app.set({ inputs: "seeded" })); // given arrays have one size
  app.watch(["trials", "report"], () => app.rail && app.set({ marks: marksOf(app) }));

  for (const name of ["_given", "_verdicts"]) {
    model.on(`change:${name}`, fromPython);
    app.signal.addEventListener("abort", () => model.off(`change:${name}`, fromPython));
  }
  fromPython();
  if (app.readonly) app.ask("verdicts", 0).then((report) => app.set({ report }), () => {});
}

/** `{stop, finding}` for the first wrong step, if there is one. */
export function firstFinding({ state: { report } }) {
  const stop = report?.verdicts.findIndex((verdict) => verdict.finding) ?? -1;
  return stop < 0 ? null : { stop, finding: report.verdicts[stop].finding };
}

/** One lucky run does not clear a step that `verify` found wrong. */
function marksOf(app) {
  const marks = {};
  for (const stop of app.state.report ? app.rail.stops.keys() : []) {
    const run = runnableStop(app, stop);
    const [trial, verdicts] = [app.state.trials[run], app.state.report.verdicts];
    const verdict = stop > run ? verdicts.findLast(({ status }) => status !== "unchanged") : verdicts[stop];
    if (!verdict || trial?.running || passed(trial) === false || ["reference", "unchanged"].includes(verdict.status)) continue;
    // The culprit must stand out from the steps that only inherit its fault.
    const inherited = verdict.status === "still wrong";
    if (inherited && !app.rail.stops[stop].changed) continue;
    marks[stop] = { good: upheld(verdict), inherited: inherited || (stop > run && verdict.status === "wrong"), title: [verdict.status, verdict.words].filter(Boolean).join(": ") };
  }
  return marks;
}

/** Run the stops in turn. A change of inputs abandons the rest. */
export async function runStops(app, stops) {
  const choose = ({ sizes, seed, inputs, entry } = app.state) => ({ sizes, seed, entry, given: inputs === "given", from_finding: inputs === "finding" });
  const stamp = () => JSON.stringify([choose(), app.state.given?.version]);
  const [choices, begun] = [choose(), stamp()];
  const current = () => stamp() === begun && !app.signal.aborted;
  const record = (stop, trial) => current() && app.set({ trials: { ...app.state.trials, [stop]: trial } });
  app.set({ hasRun: true });
  for (const stop of stops) {
    if (!current() || app.state.trials[stop]?.running) continue;
    record(stop, { running: true });
    try {
      record(stop, { ...(await app.ask("run", stop, choices)), choices });
    } catch (error) {
      record(stop, error.interrupted ? undefined : { failure: error.message, absent: error.absent });
      if (error.interrupted) return app.set({ hasRun: false });
    }
  }
}

/** The source, the last pass, and those between that changed something. */
export function stopsWorthRunning(app) {
  const last = runnableStop(app, Infinity);
  return app.rail.stops.flatMap((stop, i) => (i <= last && stop.readable !== false && (i === 0 || i === last || stop.changed) ? [i] : []));
}

export async function verifyTrace(app) {
  if (app.state.verifying === true || app.readonly) return;
  app.set({ verifying: true });
  try {
    const report = await app.ask("verify", 0, { seed: app.state.seed, given: app.state.inputs === "given" });
    app.set({ verifying: false, report });
  } catch (error) {
    app.set({ verifying: !error.interrupted && error.message });
  }
}

export function duration(seconds) {
  const [unit, factor] = seconds < 1e-3 ? ["µs", 1e6] : seconds < 1 ? ["ms", 1e3] : ["s", 1];
  return `${Number((seconds * factor).toPrecision(3))} ${unit}`;
}
