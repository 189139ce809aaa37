// Asking for steps while the user reads this one, so that going to them takes no trip to the kernel.

import { painted } from "./app.js";

const SLOW_STEP_MS = 400; // past this, the user's own requests would be kept waiting

/** The next step first, and then the others by their distance. One that fails will say so when it is shown. */
export async function prefetch({ app, stop: here, signal }) {
  const { stops, large } = app.rail;
  if (large || app.readonly) return;
  await painted();
  const distance = (stop) => Math.abs(stop - here - 0.6);
  const wanted = [...stops.keys()].filter((stop) => stops[stop].level !== "native" && stops[stop].readable);
  for (const stop of wanted.sort((a, b) => distance(a) - distance(b))) {
    if (signal.aborted) return;
    const start = performance.now();
    const picture = stops[stop].plans_memory ? ["memory", { sizes: app.state.sizes }] : ["graph", { opened: app.state.groups }];
    await app.ask.ahead(stop, [["diff", app.state.types ? { types: true } : {}], ["remarks", {}], picture]);
    if (performance.now() - start > SLOW_STEP_MS) return;
  }
}
