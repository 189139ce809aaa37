// What is said about the selection: its trail in the footer, and its history above that.

import { counted, dim, fill, h, withKey } from "./dom.js";
import { traceKey } from "./lineage.js";
import { tokens } from "./listing.js";

const FATES = ["replaced", "removed", "fused", "tiled"];

/** A sentence, in which text between backticks is code. */
export const sentenceOf = (text) => tokens(text.split("`").map((piece, i) => [piece, i % 2 ? "code" : "text"]));

/** "line 7", "lines 7 and 8", or "lines 7, 8, 9, 10 and 3 more". */
export function lineNumbers(numbers, most = 5) {
  const sorted = [...numbers].sort((a, b) => a - b);
  const words = sorted.length > most ? [...sorted.slice(0, most - 1), `${sorted.length - most + 1} more`] : sorted;
  return words.length === 1 ? `line ${words[0]}` : `lines ${words.slice(0, -1).join(", ")} and ${words.at(-1)}`;
}

/** Passes that were run only to make native code have no stop of their own, and count as the first native one. */
const railStop = (app, stop) => Math.min(stop, app.rail.stops.findIndex(({ level }) => level === "native"));

export function stepLink(app, stop) {
  const step = railStop(app, stop);
  const { label, name } = app.rail.stops[step];
  return h("button.xp-link", { onclick: () => app.set({ step }), title: `Go to ${name}` }, label);
}

export function trail(app) {
  const element = h("span.xp-about.xp-trail");
  const mono = (text) => h("span.xp-mono", text);

  function draw() {
    const { selection, thread, codeTrail } = app.state;
    if (!selection) return fill(element, dim("Click a line, a remark or a node to follow it through every view."));
    const about = (name) => app.root.querySelector(`${withKey(selection)}[data-${name}]`)?.dataset[name];
    const picked = traceKey(app.picked?.key ?? selection);
    const inCode = app.root.querySelector(".xp-follow") && codeTrail;
    const lines = inCode?.lines ?? thread?.lines ?? [about("line")].filter(Boolean);
    const isStatement = (key) => /#\d+$/.test(key);
    const nameOf = (key) => (isStatement(key) ? `in ${key.replace(/#\d+$/, "")}` : key);
    const name = isStatement(picked) && thread ? thread.name : nameOf(picked);
    const parts = [
      thread?.node && lines.length === 1 ? `node ${thread.node}` : lines.length > 0 && `source ${lineNumbers(lines)}`,
      !(inCode && isStatement(picked)) && mono(name),
      !inCode && selection !== picked && [dim("now "), mono(nameOf(selection))],
      ...(inCode ? inCode.parts.map(mono) : [about("headline")]),
    ].filter(Boolean);
    const gloss = inCode?.gloss && h("span.xp-dim.xp-gloss", inCode.gloss);
    fill(element, dim("Selected "), parts.map((part, i) => [i > 0 && dim(" › "), part]), gloss);
  }

  app.watch(["selection", "thread", "codeTrail"], draw);
  app.root.addEventListener("xp-shown", draw, { signal: app.signal });
  draw();
  return element;
}

/** A link for each step that did something to the selection. Below is the reason of the latest one, or all of them. */
export function historyStrip(app) {
  const strip = h("section.xp-history", { "aria-label": "History", hidden: "" });
  let isOpen = false;

  const headline = ({ subject, kind, replacement }) => [h("span.xp-mono", subject), ` ${kind}`, replacement && [" by ", h("span.xp-mono", replacement)]];
  const isNews = ({ kind }) => !["kept", "born"].includes(kind);

  function link(event, isCurrent) {
    const step = railStop(app, event.stop);
    const { label } = app.rail.stops[step];
    return h(
      `button.xp-event${event.recorded ? "" : ".is-guessed"}${event.stop > app.state.step ? ".is-later" : ""}`,
      { onclick: () => app.set({ step }), "aria-current": isCurrent && "true", title: event.reason.replaceAll("`", ""), "data-event": event.stop },
      h("b", label),
      !label.toLowerCase().startsWith(event.kind.slice(0, 4)) && ` ${event.kind}`, // not "Tile tiled"
      !event.recorded && " (no record)",
    );
  }

  function draw() {
    const { thread, selection, step } = app.state;
    if (selection && thread === null && !strip.hidden) return strip.setAttribute("aria-busy", "true"); // no jump between two answers
    const focused = strip.contains(document.activeElement) && document.activeElement.dataset.event;
    strip.hidden = !thread;
    strip.removeAttribute("aria-busy");
    if (!thread) return fill(strip);

    const byStop = Map.groupBy(thread.events, (event) => event.stop);
    const main = [...byStop.values()].map((events) => events.find(isNews) ?? events[0]).filter((e) => e.kind !== "kept" || e.stop === step);
    // No pass ends at the native code, so there it is the first turn of fate that is spelt out.
    const fate = app.rail.stops[step].level === "native" && main.find(({ kind }) => FATES.includes(kind));
    const current = fate || (main.findLast((event) => event.stop <= step) ?? main[0]);
    const onclick = () => {
      isOpen = !isOpen;
      draw();
    };
    const toggle = thread.events.length > 1 && h("button.xp-link", { onclick, "aria-expanded": String(isOpen), "data-event": "all" }, isOpen ? "Fewer" : `All ${counted(thread.events.length, "event")}`);
    const row = (event) => h("li", stepLink(app, event.stop), h("span", h("b", headline(event)), ". ", sentenceOf(event.reason)));
    fill(
      strip,
      h(".xp-events", h("span", dim("History of "), h("b.xp-mono", thread.name)), main.map((event) => link(event, event === current)), toggle),
      h("ol.xp-reasons", (isOpen ? thread.events : [current]).map(row)),
    );
    if (focused) strip.querySelector(`[data-event="${focused}"]`)?.focus({ preventScroll: true });
  }

  app.watch(["thread", "step", "selection"], draw);
  return strip;
}
