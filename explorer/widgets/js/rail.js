// The rail of steps. Where the stops do not fit in one row, they share several rows evenly.

import { h } from "./dom.js";
import { tick } from "./listing.js";
import { passed, runnableStop } from "./run.js";

const LEVELS = { graph: "Relax graph", loops: "TIR loops", native: "Native code" };

export function railOf(app) {
  const { stops } = app.rail;
  const buttons = stops.map((stop, index) =>
    h(
      `button.xp-stop.is-${stop.kind}${stop.changed || stop.kind === "source" ? "" : ".is-unchanged"}`,
      { onclick: () => app.set({ step: index }), title: `${stop.name}: ${stop.summary}`, "data-stop": stop.label, tabindex: -1 },
      h("span.xp-dot", h("i"), h("span.xp-stop-check")),
      h("span.xp-stop-label", stop.label),
      h("span.xp-stop-summary", stop.summary),
    ),
  );
  const rail = h("nav.xp-rail", { "aria-label": "Steps" }, buttons);

  function arrange() {
    if (!rail.clientWidth) return;
    for (const title of rail.querySelectorAll(".xp-level")) title.remove(); // the buttons stay, and so keep the focus
    let columns = stops.length;
    for (let rows = 1; rows <= stops.length; rows++) {
      columns = Math.ceil(stops.length / rows);
      rail.style.setProperty("--columns", columns);
      buttons.forEach((button, i) => {
        button.style.gridArea = `${2 * Math.floor(i / columns) + 2} / ${(i % columns) + 1}`;
      });
      if (rail.scrollWidth <= rail.clientWidth) break;
    }
    rail.append(...levelTitles(stops, columns));
  }

  function update() {
    buttons.forEach((button, index) => {
      button.setAttribute("aria-current", index === app.state.step ? "step" : "false");
      const trial = app.state.trials[runnableStop(app, index)];
      const mark = trial?.running ? h("span.xp-spinner") : passed(trial) === null ? "" : tick(passed(trial));
      button.querySelector(".xp-stop-check").replaceChildren(mark);
    });
  }

  let width = 0;
  const observer = new ResizeObserver(() => {
    if (width !== rail.clientWidth) requestAnimationFrame(arrange);
    width = rail.clientWidth;
  });
  observer.observe(rail);
  app.signal.addEventListener("abort", () => observer.disconnect());
  app.watch(["step", "trials"], update);
  update();
  return rail;
}

/** A title over each run of stops that are at one level, and in one row. */
function levelTitles(stops, columns) {
  const starts = [...stops.keys()].filter((i) => i % columns === 0 || stops[i].level !== stops[i - 1].level);
  return starts.map((start, n) => {
    const span = (starts[n + 1] ?? stops.length) - start;
    const style = `grid-area: ${2 * Math.floor(start / columns) + 1} / ${(start % columns) + 1} / auto / span ${span}`;
    return h("span.xp-level", { style }, LEVELS[stops[start].level]);
  });
}
