// The state of one explorer on the page, and the handle through which panels use it.

import { connect } from "./client.js";

const TRAITS = ["step", "selection"];

export function createApp(model, root, signal) {
  const events = new EventTarget();
  const app = {
    root,
    signal,
    rail: model.get("_setup").rail,
    ask: connect(model, signal),
    state: {
      step: model.get("step"),
      selection: model.get("selection"),
      tab: null,
      types: false, // whether listings show types and default attributes
      graphMode: "overlay",
      kernel: null, // whose native code is shown, or whose loops are played
      sizes: {}, // those that the user has set
      seed: 0,
      trials: {}, // by stop: a run's view, or {running: true}, or {failure: message}
    },

    /** Change some of the state, and tell those who watch it. */
    set(changes) {
      const changed = Object.keys(changes).filter((name) => changes[name] !== app.state[name]);
      Object.assign(app.state, changes);
      const stale = TRAITS.filter((name) => model.get(name) !== app.state[name]);
      for (const name of stale) model.set(name, app.state[name]);
      if (stale.length) model.save_changes();
      if (changed.length) events.dispatchEvent(new CustomEvent("change", { detail: changed }));
    },

    /** Call `listener` whenever one of the named fields changes, until `until` is aborted. */
    watch(names, listener, until = signal) {
      const relevant = (event) => event.detail.some((name) => names.includes(name));
      events.addEventListener("change", (event) => relevant(event) && listener(), { signal: until });
    },
  };

  for (const name of TRAITS) {
    const follow = () => app.set(Object.fromEntries(TRAITS.map((trait) => [trait, model.get(trait)])));
    model.on(`change:${name}`, follow);
    signal.addEventListener("abort", () => model.off(`change:${name}`, follow));
  }
  return app;
}

/** What a panel is given: the app as seen from one stop, for as long as the panel is shown. */
export function viewOf(app, signal) {
  const stop = app.state.step;
  return {
    app,
    stop,
    signal,
    ask: (op, args) => app.ask(op, stop, args),
    watch: (names, listener) => app.watch(names, listener, signal),
    /** Call `listener` once the panel is on the page, and whenever the selection changes. */
    follow(listener) {
      app.watch(["selection"], listener, signal);
      app.root.addEventListener("xp-shown", listener, { signal });
    },
  };
}

/** Wraps an async function, so that calls made while it is busy collapse into one more call. */
export function latestOnly(work) {
  let busy = false;
  let again = false;
  return async function run() {
    again = busy;
    if (busy) return;
    busy = true;
    try {
      await work();
    } finally {
      busy = false;
    }
    if (again) await run();
  };
}
