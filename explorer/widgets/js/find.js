// Searching a step's listing, and narrowing every view to one function.
// The search reads the text of all the lines, not the page, so it finds those that are not loaded.

import { counted, dim, fill, h, scrollWithin } from "./dom.js";
import { matchHighlighter, queryPattern } from "./query.js";
import { currentTab } from "./tabs.js";

export function findBar(app) {
  const box = h("input.xp-field", { type: "search", placeholder: "Name or text", "aria-label": "Search", spellcheck: "false", value: app.state.query });
  const count = h("span.xp-dim.xp-about.xp-find-count", { role: "status" });
  const functions = h("select.xp-picker", { "aria-label": "Show function", onchange: () => choose(functions.value || null) });
  const arrow = (sign, title, direction) => h("button.xp-button.is-square", { title, "aria-label": title, onclick: () => move(direction) }, sign);
  const close = h("button.xp-link", { onclick: () => app.set({ finding: false }) }, "Close");
  const bar = h(".xp-find", { role: "search" }, box, arrow("↑", "Previous match", -1), arrow("↓", "Next match", 1), count, dim("Function"), functions, close);
  const highlight = matchHighlighter(app);
  let members = [];
  let matches = []; // the keys of the lines
  let searches = 0;
  let visited = -1;

  // Native code and TVM's own text have no keys to select by, so there the page itself is searched.
  const isOnPage = () => currentTab(app).id === "code" || app.rail.stops[app.state.step].readable === false;
  function linesOnPage() {
    const pattern = queryPattern(app.state.query);
    return [...app.root.querySelectorAll(".xp-listing .xp-code")].filter((code) => code.textContent.search(pattern) >= 0);
  }

  function choose(name) {
    const member = members.find((member) => member.name === name);
    app.set({ function: member?.name ?? null, changedAt: member?.changed ?? null });
  }

  function listFunctions() {
    const stop = Math.min(app.state.step, app.rail.stops.findLastIndex(({ level }) => level !== "native"));
    const isHere = ({ first, last }) => first <= stop && stop <= last;
    const option = ({ name }) => h("option", { value: name, selected: name === app.state.function }, name);
    const group = (label, some) => some.length > 0 && h("optgroup", { label }, some.map(option));
    const [here, elsewhere] = [members.filter(isHere), members.filter((member) => !isHere(member))];
    fill(functions, h("option", { value: "" }, "all"), group("At this step", here), group("At other steps", elsewhere));
  }

  async function search(jump) {
    const mine = ++searches;
    const { query, step, types } = app.state;
    matches = [];
    highlight();
    if (!query) return fill(count);
    if (isOnPage()) {
      visited = -1;
      return jump ? move(1) : tally();
    }
    const listings = await app.ask("search", step, types ? { types } : {}).catch((error) => error);
    if (mine !== searches) return;
    if (listings instanceof Error) return fill(count, listings.message);
    const pattern = queryPattern(query);
    const chosen = listings.filter(({ name }) => name === app.state.function);
    const lines = (chosen.length ? chosen : listings).flatMap(({ lines }) => lines);
    matches = [...new Set(lines.filter(([, text]) => text.search(pattern) >= 0).map(([key]) => key))];
    if (jump && !matches.includes(app.state.selection)) move(1);
    tally();
  }

  function tally() {
    if (!app.state.query) return;
    const [at, found] = isOnPage() ? [visited, linesOnPage().length] : [matches.indexOf(app.state.selection), matches.length];
    const words = found ? `${at < 0 ? "" : `${at + 1} of `}${counted(found, "line")}` : "No match";
    fill(count, words, isOnPage() ? " in what is loaded" : !found && " at this step");
  }

  function move(direction) {
    const next = (at, total) => ((at < 0 ? Math.min(direction, 0) : at + direction) + total) % total;
    if (isOnPage() && app.state.query) {
      const lines = linesOnPage();
      visited = next(visited, lines.length);
      if (lines.length) scrollWithin(lines[visited].closest(".xp-listing"), lines[visited], 80);
      tally();
    } else if (matches.length) {
      app.set({ selection: matches[next(matches.indexOf(app.state.selection), matches.length)], tab: "changes" });
    }
  }

  async function toggle() {
    bar.hidden = !app.state.finding;
    if (bar.hidden) {
      if (bar.contains(document.activeElement)) app.root.focus({ preventScroll: true });
      box.value = "";
      return app.set({ query: "", function: null, changedAt: null });
    }
    members = await app.ask("functions", 0).catch(() => []);
    choose(app.state.function);
    listFunctions();
  }

  box.addEventListener("input", () => app.set({ query: box.value }));
  box.addEventListener("keydown", (event) => {
    const direction = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (direction) move(direction);
    else if (event.key !== "Escape") return;
    else if (box.value || app.state.function) app.root.focus({ preventScroll: true });
    else app.set({ finding: false });
    event.preventDefault();
  });
  const focusBox = () => {
    app.set({ finding: true });
    box.focus({ preventScroll: true });
    box.select();
  };
  app.root.addEventListener("xp-find", focusBox, { signal: app.signal });
  app.root.addEventListener("xp-match", (event) => move(event.detail), { signal: app.signal });
  app.watch(["finding"], () => {
    toggle();
    if (app.state.finding) focusBox();
  });
  app.watch(["query"], () => search(true));
  app.watch(["types"], () => search(false));
  app.root.addEventListener("xp-shown", () => search(false), { signal: app.signal });
  app.watch(["step"], listFunctions);
  app.watch(["selection"], tally);
  toggle();
  return bar;
}
