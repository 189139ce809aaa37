// Carries the selection along the rail, into whatever it became and back.
//
// `app.picked` is what the user chose, and the stop at which they chose it; the `selection` trait keeps
// its key. `app.state.thread` is what views/lineage.py knows of it. `app.state.selection` is its nearest
// relative at the current stop, so that no panel needs to know about lineage.

import { sleep } from "./app.js";

const LINEAGE_DELAY_MS = 400;

/** The statement that an instruction, or another processor's statement, came from. See views/keys.py. */
export const traceKey = (key) => key.replace(/(#\d+)~\d+/, "$1").replace(/@\d+$/, "");

const placeAt = (thread, stop) => thread?.at.findLast((place) => place.stop <= stop);

export const relativesAt = (thread, stop) => new Set(placeAt(thread, stop)?.relatives);

/** The native stops show every level at once. */
const showsNative = (app) => app.pane === "code" || app.rail?.stops[app.state.step]?.level === "native";

export function installLineage(app) {
  let carried; // the selection as we last left it

  function carry(thread = app.state.thread) {
    const { step } = app.state;
    const key = app.picked?.key ?? null;
    const isHome = showsNative(app) || (step === app.picked?.stop && relativesAt(thread, step).has(key));
    carried = app.state.selection = isHome ? key : (placeAt(thread, step)?.selected ?? key);
  }

  async function anchor(key, stop) {
    const picked = (app.picked = key && { key, stop });
    carried = key;
    app.set({ thread: null });
    // Requests are answered in turn, and in a large program the listing's should come first.
    if (key && app.rail?.large) await sleep(LINEAGE_DELAY_MS);
    if (app.picked !== picked) return;
    const thread = key && app.rail && (await threadOf(app, picked).catch(() => null));
    if (app.picked !== picked) return;
    if (!thread) return app.set({ thread: undefined }); // null is for while we wait
    if (thread.short && showsNative(app)) return anchor(key, stop); // the user has moved on meanwhile
    carry(thread);
    app.set({ thread });
    if (carried !== key) app.root.dispatchEvent(new Event("xp-shown"));
  }

  app.pick = (key, stop) => {
    const isKnown = app.picked?.key === key && app.picked.stop === stop;
    if (!isKnown) anchor(key, stop);
    carried = key;
    app.set({ selection: key });
  };

  // This watches before any panel does, so each sees the selection that belongs to the new step.
  app.watch(["step", "selection"], () => {
    const { selection, step } = app.state;
    if (selection !== carried && selection !== app.picked?.key) anchor(selection, step);
    else if (app.state.thread?.short && showsNative(app)) anchor((app.state.selection = app.picked.key), app.picked.stop);
    else carry();
  });
  anchor(app.state.selection, app.state.step);
}

/** A saved page has one table for all keys. A live one asks for each, which is quicker at first. */
async function threadOf(app, { key, stop }) {
  const wanted = traceKey(key);
  const { threads, keys, events, short } = await app.ask("lineage", 0, app.readonly ? {} : { key: wanted, native: showsNative(app) });
  const known = Object.hasOwn(threads, wanted) ? threads[wanted] : [];
  const thread = known.findLast((one) => one.from <= stop) ?? known[0];
  const place = ([stop, selected, relatives]) => ({ stop, selected: keys[selected], relatives: relatives.map((i) => keys[i]) });
  const event = ([stop, kind, subject, replacement, reason, recorded]) => ({ stop, kind, subject, replacement, reason, recorded });
  return thread && { ...thread, short, at: thread.at.map(place), events: thread.events.map((i) => event(events[i])) };
}
