// The dataflow graph. Python draws it; here it is fitted, zoomed, panned and kept on the selection.

import { errorBox, fill, h, heading, picker, scrollWithin, segmented, withKey } from "./dom.js";
import { latestOnly } from "./app.js";
import { light } from "./selection.js";

const MODES = { Before: "before", Overlay: "overlay", After: "after" };
const LEGEND = { merged: "merged into", rewired: "rewired use", removed: "removed", added: "new", changed: "changed", fused: "fusion group", apart: "stayed apart from its user" };
// Any smaller and the labels cannot be read, so the graph scrolls instead; more readily downwards.
const SMALLEST_FIT = { across: 0.62, down: 0.72 };

export async function graphPanel(view) {
  const { app } = view;
  const canvas = h(".xp-canvas");
  const panel = h("section.xp-flow");
  let data, svg, zoom;

  function resize() {
    if (!svg) return;
    const { width, height } = svg.viewBox.baseVal;
    const across = Math.max((canvas.offsetWidth - 16) / width, SMALLEST_FIT.across);
    const down = Math.max((canvas.offsetHeight - 8) / height, SMALLEST_FIT.down);
    const scale = zoom ?? Math.min(1, across, down);
    Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  }

  function zoomButton(sign, label, factor) {
    const onclick = () => {
      const [x, y] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
      const was = svg.getBoundingClientRect().width / svg.viewBox.baseVal.width;
      zoom = Math.min(Math.max(was * factor, 0.15), 2.5);
      const to = [((canvas.scrollLeft + x) * zoom) / was - x, ((canvas.scrollTop + y) * zoom) / was - y];
      resize();
      canvas.scrollTo(...to);
    };
    return h("button.xp-button.is-square", { onclick, title: label, "aria-label": label }, sign);
  }

  function draw() {
    // As XML, so that nothing in it can run. Python has escaped the text.
    svg = data.svg && document.adoptNode(new DOMParser().parseFromString(data.svg, "image/svg+xml").documentElement);
    zoom = null;
    const setMode = (graphMode) => {
      app.set({ graphMode });
      svg.dataset.mode = panel.dataset.mode = graphMode;
    };
    const hasSides = data.legend.length > 0 && !data.legend.includes("fused");
    if (svg) {
      svg.dataset.mode = panel.dataset.mode = data.legend.includes("fused") ? "overlay" : app.state.graphMode;
      panel.style.setProperty("--natural", `${svg.viewBox.baseVal.height}px`);
    }
    const functions = picker("Function", data.functions, data.function, (around) => load({ around }));
    const legend = data.legend.map((kind) => h(`span.xp-key.is-${kind}`, LEGEND[kind]));
    fill(
      panel,
      heading("Dataflow", functions, hasSides && segmented(MODES, app.state.graphMode, setMode)),
      data.note && h("p.xp-note", data.note),
      svg && h(".xp-frame", fill(canvas, svg)),
      svg && h(".xp-legend", legend, h("span.xp-zoom", zoomButton("−", "Zoom out", 0.8), zoomButton("+", "Zoom in", 1.25))),
    );
    panel.classList.toggle("is-empty", !data.functions.length);
    resize();
    light(app);
  }

  async function load(args) {
    try {
      data = await view.ask("graph", args);
      draw();
    } catch (error) {
      data = { functions: [] };
      fill(panel, heading("Dataflow"), errorBox(error));
    }
  }

  const reveal = latestOnly(async () => {
    const key = app.state.selection;
    const find = () => key && svg?.querySelector(withKey(key));
    const holder = key && data.functions.find((name) => key === name || key.startsWith(`${name}.`));
    if (holder && !find() && (data.partial || holder !== data.function)) await load({ around: key });
    resize();
    const target = find() || svg?.querySelector(".xp-node.is-related") || svg?.querySelector(".xp-node:not(.is-same)");
    if (target) scrollWithin(canvas, target);
  });

  await load({});
  view.follow(reveal);
  panByDragging(canvas);
  const observer = new ResizeObserver(() => requestAnimationFrame(resize));
  observer.observe(canvas);
  view.signal.addEventListener("abort", () => observer.disconnect());
  return panel;
}

function panByDragging(canvas) {
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") canvas.scrollBy(-event.movementX, -event.movementY);
  });
}
