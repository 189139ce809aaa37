// Asking for steps while the user reads this one, so that going to them takes no trip to the kernel.

const SLOW_STEP_MS = 400; // past this, the user's own requests would be kept waiting

/** The next step first, and then the others by their distance. One that fails will say so when it is shown. */
export async function prefetch({ app, stop: here, signal }) {
  const { stops, large } = app.rail;
  if (large || app.readonly) return;
  const distance = (stop) => Math.abs(stop - here - 0.6);
  const wanted = [...stops.keys()].filter((stop) => stops[stop].level !== "native" && stops[stop].readable);
  for (const stop of wanted.sort((a, b) => distance(a) - distance(b))) {
    const start = performance.now();
    const picture = stops[stop].plans_memory ? app.ask("memory", stop, { sizes: app.state.sizes }) : app.ask("graph", stop, { opened: app.state.groups });
    await Promise.allSettled([app.ask("diff", stop, app.state.types ? { types: true } : {}), app.ask("remarks", stop), picture]);
    if (signal.aborted || performance.now() - start > SLOW_STEP_MS) return;
  }
}
