// The time of each step of a schedule, as a bar under its stop on the rail.
// Steps are measured one request at a time, so that whatever the user asks for goes in between.

import { counted, dim, fill, h } from "./dom.js";
import { sizeBoxes } from "./sizes.js";
import { duration } from "./trials.js";

export function timingStrip(app, rail) {
  const stops = app.rail.stops.flatMap((stop, index) => (stop.level === "native" ? [] : [index]));
  const buttons = [...rail.querySelectorAll(".xp-stop")];
  const bars = stops.map((stop) => buttons[stop].appendChild(h("span.xp-time", h("i"))).firstChild);
  const summary = h("span.xp-about");
  const boxes = h("span.xp-timing-sizes");
  const button = h("button.xp-button", { onclick: () => (job ? halt() : measure(true)) });
  let times = []; // by stop: {seconds, threads}, or {failure}
  let job = null;
  let remark = null;

  function halt() {
    job = null;
    draw();
  }

  async function measure(asked) {
    const mine = (job = {});
    const current = () => job === mine && !app.signal.aborted;
    [times, remark] = [[], null];
    draw();
    const plan = await app.ask("timing_plan", 0, { sizes: app.state.sizes }).catch((error) => ({ wait: error.message }));
    if (!current()) return;
    fill(boxes, sizeBoxes(app, plan.sizes ?? {}));
    remark = plan.sizes && asked ? null : plan.wait;
    for (const stop of remark ? [] : stops) {
      const time = await app.ask("time", stop, { sizes: plan.sizes, seed: app.state.seed }).catch(({ message, interrupted }) => ({ failure: message, interrupted }));
      if (!current()) return;
      times[stop] = time;
      draw();
      if (time.interrupted) break;
    }
    halt();
  }

  function draw() {
    const logs = times.filter((time) => time.seconds).map((time) => Math.log10(time.seconds));
    const [low, high] = [Math.min(...logs) - 0.25, Math.max(...logs)];
    for (const stop of stops) {
      const { seconds, failure } = times[stop] ?? {};
      const text = seconds ? duration(seconds) : failure ? "failed" : job && stop === times.length ? "timing…" : "–";
      fill(buttons[stop].querySelector(".xp-stop-summary"), text);
      buttons[stop].title = `${app.rail.stops[stop].name}: ${text}`;
      bars[stop].style.height = seconds ? `${(100 * (Math.log10(seconds) - low)) / (high - low)}%` : 0;
    }
    fill(button, job ? "Stop" : times.length ? "Measure again" : "Measure");
    summary.title = fill(summary, describe(Math.min(app.state.step, stops.at(-1)))).textContent;
  }

  function describe(stop) {
    const { seconds, threads, failure } = times[stop] ?? {};
    if (!seconds) return failure ? h("span.xp-bad", failure) : dim(remark ?? (job ? "measuring each step…" : "not measured"));
    const against = (other, name) => {
      const ratio = times[other]?.seconds / seconds;
      const factor = Number(Math.max(ratio, 1 / ratio).toPrecision(2));
      return ratio > 0 && ` · ${factor < 1.15 ? "level with" : `${factor}× ${ratio > 1 ? "faster" : "slower"} than`} ${name}`;
    };
    return [
      h("b", duration(seconds)),
      stop > 1 && against(stop - 1, "the step before"),
      stop > 0 && against(0, "the source"),
      dim(` · best run, up to ${counted(threads, "thread")} · bars on a log scale`),
    ];
  }

  rail.classList.add("is-timed");
  app.watch(["step"], draw);
  app.watch(["sizes", "seed"], () => measure(false));
  app.root.addEventListener("xp-shown", () => measure(false), { once: true, signal: app.signal });
  draw();
  return h(".xp-heading.xp-timing", h("b", "Time"), summary, boxes, button);
}
