// How each step compares with the reference: a table under the run, and a banner under the rail.

import { counted, dim, errorBox, fill, h, heading } from "./dom.js";
import { tick, tokens } from "./listing.js";
import { duration, firstFinding, passed, runStops, stopsWorthRunning, upheld, verifyTrace } from "./trials.js";

const ENGINES = { interpreted: "NumPy", compiled: "LLVM", "interpreted as GPU threads": "NumPy, as threads" };

export function verifyButton(app) {
  const button = h("button.xp-button.xp-verify-button.xp-needs-kernel", { onclick: () => verifyTrace(app), title: "Check every step on many inputs (C)" });
  const draw = () => fill(button, app.state.verifying === true ? [h("span.xp-spinner"), "Verifying"] : "Verify");
  app.watch(["verifying"], draw);
  draw();
  return button;
}

/** The outcome of `verify`. A finding leads to its binding, and to a run that shows it. */
export function verdictBanner(app) {
  const banner = h(".xp-banner", { role: "status" });
  let dismissed = null;

  function draw() {
    const { report, verifying } = app.state;
    const failure = typeof verifying === "string" && verifying;
    banner.hidden = !failure && (!report || report === dismissed);
    if (banner.hidden) return;
    const first = !failure && firstFinding(app);
    banner.dataset.tone = failure || first ? "bad" : report.ok ? "good" : "open";
    const onclick = () => {
      dismissed = report;
      app.set({ verifying: false });
      draw();
    };
    const close = h("button.xp-dismiss", { onclick, "aria-label": "Dismiss", title: "Dismiss" }, "×");
    if (failure) return fill(banner, errorBox(failure), close);
    const reason = report.verdicts.find((verdict) => verdict.status === "not checked")?.reason;
    const words = first ? first.finding.message : (reason ?? report.notes[0] ?? []);
    const mark = first || report.ok ? tick(report.ok) : h("b", "?");
    fill(banner, h("p", mark, h("b", report.headline), " ", tokens(words)), close, first && findingDetails(app, first));
  }
  app.watch(["report", "verifying"], draw);
  draw();
  return banner;
}

function findingDetails(app, { stop, finding }) {
  const goTo = (tab) => {
    app.set({ step: stop, tab });
    app.set({ selection: finding.key });
  };
  const show = () => goTo("changes");
  const run = () => {
    app.set({ inputs: "finding" });
    runStops(app, [stop]);
    goTo("run");
  };
  const place = [h("b.xp-mono", finding.binding ?? app.rail.stops[stop].label), finding.place && `, ${finding.place}`];
  const where = h("p", dim(finding.differs ? "First binding that differs: " : "Look at "), h("button.xp-link", { onclick: show }, place), finding.detail.length > 0 && [dim(" · "), tokens(finding.detail)]);
  const input = finding.inputs.length > 0 && [
    h("p", dim("An input that shows it: "), h("button.xp-link.xp-needs-kernel", { onclick: run }, "Run on this input")),
    h("pre", { tabindex: 0, "aria-label": "The input" }, finding.inputs.join("\n")),
  ];
  return h(".xp-finding", where, input);
}

export function checksTable(app, current) {
  const { trials, report } = app.state;
  const all = h("button.xp-button", { onclick: () => runStops(app, [...new Set([current, ...stopsWorthRunning(app)])]) }, "Run every step");
  const about = report ? `${counted(report.cases, "input")} · unchanged steps hidden` : "same inputs";
  const title = heading("Check against reference", about, all);
  const isListed = (stop, i) => (trials[i] && !trials[i].absent) || (report?.verdicts[i] && (stop.changed || i === 0));
  const stops = app.rail.stops.flatMap((stop, i) => (isListed(stop, i) ? [i] : []));
  if (!stops.length) return [title, h("p.xp-note", "The reference is the source, run by the NumPy interpreter. Verify tries many sizes and special values.")];

  const reference = Object.values(trials).find((trial) => trial?.reference_seconds)?.reference_seconds;
  const logs = [reference, ...stops.map((stop) => trials[stop]?.seconds)].filter(Boolean).map(Math.log10);
  const [low, high] = [Math.min(...logs) - 0.5, Math.max(...logs)];
  const timeCells = (seconds, classes = "") => [
    h("td.xp-mono.is-number", seconds && duration(seconds)),
    h("td", seconds && h(`i.xp-bar${classes}`, { style: `width: ${(100 * (Math.log10(seconds) - low)) / (high - low)}%` })),
  ];

  function row(stop) {
    const [trial, verdict] = [trials[stop], report?.verdicts[stop]];
    // One run says less than Verify, unless it finds a fault or Verify had nothing to say.
    const byRun = !verdict || (trial?.verdict && upheld(verdict) !== false && (passed(trial) === false || !upheld(verdict)));
    const good = byRun ? passed(trial) : upheld(verdict);
    const status = byRun ? (trial.verdict ?? (trial.running ? "running…" : "failed")) : verdict.status;
    return h(
      stop === current ? "tr.is-current" : "tr",
      { onclick: () => app.set({ step: stop }), title: verdict?.words },
      h("td", h("button", app.rail.stops[stop].label)),
      h("td.xp-dim.xp-engines", byRun ? (ENGINES[trial.engine] ?? "") : verdict.engines.map((name) => ENGINES[name]).join(", ")),
      h(`td.is-${good ? "good" : good === false ? "bad" : "open"}`, good !== null && tick(good), status),
      h("td.xp-mono.is-number", good && (byRun ? trial.error : verdict.error)),
      trial?.running ? [h("td.is-number", h("span.xp-spinner")), h("td")] : timeCells(trial?.seconds),
    );
  }
  const titles = ["step", "runs on", "check", "max error", "time", "log scale"].map((text, i) => h(["th", "th.xp-engines", "th", "th.is-number", "th.is-number", "th"][i], text));
  const first = reference && h("tr.is-reference", h("td", "Reference"), h("td.xp-dim.xp-engines", "NumPy"), h("td"), h("td"), timeCells(reference, ".is-pale"));
  const rows = stops.filter((stop) => stop > 0 || !reference || trials[0] || report.verdicts[0].status !== "reference");
  return [title, h(".xp-checks.xp-figures", h("table", h("tr", titles), first, rows.map(row)))];
}
