// The rail of steps. If the stops do not fit in one row, each run of unchanged ones bunches into one
// cell. Next they share two rows evenly. If there are more still, they make one row that scrolls,
// over a strip that shows them all.

import { fill, h, scrollWithin } from "./dom.js";
import { tick } from "./listing.js";
import { passed, runnableStop } from "./trials.js";

const LEVELS = { graph: "Relax graph", loops: "TIR loops", native: "Native code" };
const [SMALLEST_BUNCH, LARGEST_BUNCH] = [3, 8];

/** `field` names the part of the state that holds a rail's position: a comparison has two. */
const railData = (app, field) => app.pipelines?.[field] ?? app.rail;

/** Whether a stop changed the program; or the chosen function, if there is one. */
function didChange(app, stop, index) {
  return stop.kind !== "pass" || (stop.changed && (!stop.readable || (app.state.changedAt?.includes(index) ?? true)));
}

/** The positions of the stops that are not hidden. The current one never is. */
export function shownStops(app, field = "step") {
  const isShown = (stop, index) => !app.state.hideUnchanged || didChange(app, stop, index) || index === app.state[field];
  return railData(app, field).stops.flatMap((stop, index) => (isShown(stop, index) ? [index] : []));
}

export function railOf(app, field = "step") {
  const { stops, failure, timed, parts } = railData(app, field);
  const choose = (index) => ({ onclick: () => app.set({ [field]: index, steering: field }), title: `${stops[index].name}: ${stops[index].summary}` });
  const buttons = stops.map((stop, index) =>
    h(
      `button.xp-stop.is-${stop.kind}`,
      { ...choose(index), "data-stop": stop.label, tabindex: -1 },
      h("span.xp-dot", h("i"), h("span.xp-stop-check")),
      h("span.xp-stop-label", stop.label),
      h("span.xp-stop-summary", stop.summary),
      index === parts && h("span.xp-parting", "they part"),
    ),
  );
  const halt = failure && haltingStop(app, failure);
  const rail = h("nav.xp-rail", { "aria-label": "Steps" }, buttons, halt);
  const pips = stops.map((stop, index) => h("span.xp-pip", choose(index), h("i")));
  const overview = h(".xp-overview", { "aria-hidden": "true" }, pips);
  const frame = h(".xp-rails", rail, overview);
  let shown = [];
  let arranged = "";
  let width = 0; // at which the stops were arranged
  let captions = [];
  const drawnMarks = [];

  function arrange() {
    width = rail.clientWidth;
    if (!width) return;
    const left = rail.scrollLeft;
    let cells, columns;
    function fitsIn(rows) {
      columns = Math.ceil(cells.length / rows);
      rail.style.setProperty("--columns", columns);
      cells.forEach(({ elements }, i) => {
        for (const element of elements) {
          element.style.gridArea = `${2 * Math.floor(i / columns) + 2} / ${(i % columns) + 1}`;
          element.classList.toggle("is-last", i === cells.length - 1);
        }
      });
      return rail.scrollWidth <= rail.clientWidth;
    }
    frame.classList.remove("is-scrolling");
    cells = cellsFor(shown.map((index) => [index]));
    if (!timed && !fitsIn(1)) cells = cellsFor(bunches(shown, (index) => !didChange(app, stops[index], index)));
    const scrolls = !(timed ? [1, 2, 3] : app.pipelines ? [1] : [1, 2]).some(fitsIn);
    frame.classList.toggle("is-scrolling", scrolls);
    if (scrolls) fitsIn(1);
    rail.append(...levelTitles(cells, columns));
    rail.scrollLeft = left;
    reveal();
  }

  /** A cell for each group of stops. The buttons stay on the rail, and so keep the focus. */
  function cellsFor(groups) {
    for (const old of rail.querySelectorAll(".xp-level, .xp-bunch")) old.remove();
    captions = [];
    const cells = groups.map((group) => {
      const caption = group.length > 1 && h("span.xp-bunch", { style: `--among: ${group.length}`, "aria-hidden": "true" });
      group.forEach((index, place) => {
        buttons[index].classList.toggle("is-bunched", Boolean(caption));
        buttons[index].style.cssText = `--among: ${group.length}; --place: ${place}`;
      });
      if (caption) captions.push([rail.appendChild(caption), group]);
      return { elements: [...group.map((index) => buttons[index]), caption].filter(Boolean), level: stops[group[0]].level };
    });
    const lastPass = cells.findLastIndex(({ level }) => level !== "native");
    if (halt) cells.splice(lastPass + 1, 0, { elements: [halt], level: cells[lastPass].level });
    return cells;
  }

  function nameBunches() {
    for (const [caption, group] of captions) {
      const current = group.includes(app.state[field]) && stops[app.state[field]];
      fill(caption, h("span.xp-stop-label", current ? current.label : `${group.length} passes`), h("span.xp-stop-summary", "no change"));
      caption.classList.toggle("is-current", Boolean(current));
    }
  }

  function reveal() {
    nameBunches();
    if (!frame.classList.contains("is-scrolling")) return; // measuring would lay the page out twice
    scrollWithin(rail, buttons[app.state[field]], rail.clientWidth / 3);
    markViewport();
  }

  function markViewport() {
    const { left, right } = rail.getBoundingClientRect();
    const middles = buttons.map((button) => button.getBoundingClientRect()).map((box) => (box.left + box.right) / 2);
    pips.forEach((pip, index) => pip.classList.toggle("is-in-view", left < middles[index] && middles[index] < right));
  }

  function update() {
    const hadFocus = buttons.includes(document.activeElement);
    shown = shownStops(app, field);
    stops.forEach((stop, index) => {
      const { good, running, inherited, title } = markOf(app, index);
      for (const element of [buttons[index], pips[index]]) {
        element.hidden = !shown.includes(index);
        element.setAttribute("aria-current", index === app.state[field] ? "step" : "false");
        element.classList.toggle("is-unchanged", !didChange(app, stop, index));
        element.classList.toggle("is-inheriting", Boolean(inherited));
      }
      const mark = JSON.stringify([good, running, title]);
      if (drawnMarks[index] === mark) return;
      drawnMarks[index] = mark;
      fill(pips[index], good === false ? tick(false) : h("i"));
      fill(buttons[index].querySelector(".xp-stop-check"), running ? h("span.xp-spinner") : good != null && tick(good)).title = title ?? "";
    });
    if (hadFocus) buttons[app.state[field]].focus({ preventScroll: true });
    const wanted = `${shown} ${app.state.changedAt}`;
    if (wanted !== arranged) arrange();
    arranged = wanted;
  }

  const observer = new ResizeObserver(() => width !== rail.clientWidth && requestAnimationFrame(arrange));
  observer.observe(rail);
  queueMicrotask(arrange); // before the first paint, if the rail is on the page by then
  rail.addEventListener("scroll", markViewport);
  app.signal.addEventListener("abort", () => observer.disconnect());
  app.watch([field, "trials", "marks", "hideUnchanged", "changedAt"], update);
  app.watch([field], reveal);
  update();
  return frame;
}

/** The positions in groups: one to each, but for the runs of those that are idle. */
function bunches(positions, isIdle) {
  const runs = [];
  for (const index of positions) {
    const run = runs.at(-1);
    if (run && run.length < LARGEST_BUNCH && isIdle(run[0]) && isIdle(index)) run.push(index);
    else runs.push([index]);
  }
  return runs.flatMap((run) => (run.length < SMALLEST_BUNCH ? run.map((index) => [index]) : [run]));
}

/** What is known of a stop's correctness: a mark that was set for it, or else its last run. */
function markOf(app, index) {
  if (!app.rail) return {};
  const trial = app.state.trials[runnableStop(app, index)];
  return app.state.marks[index] ?? { good: passed(trial), running: trial?.running };
}

/** Stands for the pass that failed. It has no program to show, so it is not a stop. */
function haltingStop(app, { name }) {
  const onclick = () => app.root.querySelector(".xp-failure")?.focus();
  return h(".xp-halt", { onclick }, h("span.xp-dot", tick(false)), h("span.xp-stop-label", name), h("span.xp-stop-summary", "failed"));
}

/** A title over each run of stops that are at one level, and in one row. */
function levelTitles(cells, columns) {
  const starts = [...cells.keys()].filter((i) => i % columns === 0 || cells[i].level !== cells[i - 1].level);
  return starts.map((start, n) => {
    const span = (starts[n + 1] ?? cells.length) - start;
    const style = `grid-area: ${2 * Math.floor(start / columns) + 1} / ${(start % columns) + 1} / auto / span ${span}`;
    return h("span.xp-level", { style }, h("span", LEVELS[cells[start].level]));
  });
}
