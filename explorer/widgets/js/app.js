// The state of one explorer on the page, and the handle through which panels use it.

import { connect } from "./client.js";

// What the user has chosen to see still holds after an edit. What was computed does not.
const LASTING = ["tab", "types", "graphMode", "seed", "editing", "hideUnchanged", "showKeys", "finding", "query", "function", "remarkFilter", "machine", "unfolded", "sourceForm"];

/** `earlier` is the state of the app that this one replaces. */
export function createApp(model, root, signal, earlier) {
  const setup = model.get("_setup");
  const traits = ["step", "selection", ...(setup.pipelines ? ["step_b"] : [])];
  const events = new EventTarget();
  const unwritten = new Map(); // the traits that the model has yet to be given
  const isCurrent = () => !signal.aborted && model.get("_setup").revision === setup.revision;
  const app = {
    root,
    signal,
    rail: setup.rail,
    pane: setup.pane, // the name of the only view, if there is no frame
    pipelines: setup.pipelines, // in place of the rail, when two traces are compared
    readonly: Boolean(setup.readonly), // a saved page, with no kernel
    editable: Boolean(setup.rail?.editable && !setup.readonly && !setup.pane),
    revision: setup.revision ?? 0,
    session: setup.session ?? 0,
    ask: connect(model, signal),
    state: {
      ...Object.fromEntries(traits.map((name) => [name, model.get(name)])),
      steering: "step", // the trait that the arrow keys change
      tab: null,
      types: false, // whether listings show types and default attributes
      graphMode: "overlay",
      kernel: null, // whose native code is shown, or whose loops are played
      sizes: {}, // those that the user has set
      seed: 0,
      trials: {}, // by stop: a run's view, or {running: true}, or {failure: message}
      marks: {}, // by stop: {good, running, inherited, title}, which the rail shows in place of a trial's
      editing: false,
      hideUnchanged: false,
      showKeys: false,
      finding: false,
      query: "",
      function: null, // the only one to show
      changedAt: null, // the stops that change it
      remarkFilter: {}, // {kind, cause, text}
      ...(earlier && Object.fromEntries(LASTING.map((name) => [name, earlier[name]]))),
    },

    /** Change some of the state, and tell those who watch it. */
    set(changes) {
      if (!isCurrent()) return;
      const changed = Object.keys(changes).filter((name) => changes[name] !== app.state[name]);
      Object.assign(app.state, changes);
      for (const name of traits.filter((trait) => trait in changes)) {
        if (model.get(name) === changes[name]) unwritten.delete(name);
        else unwritten.set(name, changes[name]);
      }
      // A message sets the kernel, the server and the notebook to work, which would hold up the new step's picture.
      if (!unwritten.has("step")) write();
      else if ("step" in changes) painted().then(write);
      if (changed.length) events.dispatchEvent(new CustomEvent("change", { detail: changed }));
    },

    /** Call `listener` whenever one of the named fields changes, until `until` is aborted. */
    watch(names, listener, until = signal) {
      const relevant = (event) => event.detail.some((name) => names.includes(name));
      events.addEventListener("change", (event) => relevant(event) && listener(), { signal: until });
    },
  };

  // Setting and saving go together. Between the two, the kernel's echo of an earlier step would undo this one.
  function write() {
    if (!isCurrent() || !unwritten.size) return;
    for (const [name, value] of unwritten) model.set(name, value);
    unwritten.clear();
    model.save_changes();
  }

  for (const name of traits) {
    function follow() {
      if (unwritten.get(name) === model.get(name)) return;
      // The model tells of one trait at a time, and Python may have set the others with it.
      const settled = traits.filter((trait) => trait === name || !unwritten.has(trait));
      app.set(Object.fromEntries(settled.map((trait) => [trait, model.get(trait)])));
    }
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

/** Work that can wait does so this long, in case the user is only passing through a step. */
export const READING_MS = 200;
export const painted = () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(resolve))));
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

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
