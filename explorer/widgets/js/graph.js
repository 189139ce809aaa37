// The dataflow graph. Python draws it; here its groups open and close, and it follows the selection.

import { errorBox, fill, h, heading, picker, scrollWithin, segmented, withKey } from "./dom.js";
import { latestOnly } from "./app.js";
import { downloadButton, standaloneSvg } from "./export.js";
import { light } from "./selection.js";
import { viewport } from "./viewport.js";

const MODES = { Before: "before", Overlay: "overlay", After: "after" };
const LEGEND = { merged: "merged into", rewired: "rewired use", removed: "removed", added: "new", changed: "changed", fused: "fusion group", apart: "stayed apart from its user" };

export async function graphPanel(view) {
  const { app } = view;
  const { canvas, buttons, show, centreOn } = viewport();
  const panel = h("section.xp-flow");
  const frame = h(".xp-frame", canvas);
  let data, svg;

  function draw(afresh) {
    // As XML, so that nothing in it can run. Python has escaped the text.
    svg = data.svg && document.adoptNode(new DOMParser().parseFromString(data.svg, "image/svg+xml").documentElement);
    const setMode = (graphMode) => {
      app.set({ graphMode });
      svg.dataset.mode = panel.dataset.mode = graphMode;
    };
    const hasSides = data.legend.length > 0 && !data.legend.includes("fused");
    if (svg) {
      svg.dataset.mode = panel.dataset.mode = hasSides ? app.state.graphMode : "overlay";
      panel.style.setProperty("--natural", `${svg.viewBox.baseVal.height}px`);
    }
    const functions = picker("Function", data.functions, data.function, load);
    const legend = data.legend.map((kind) => h(`span.xp-key.is-${kind}`, LEGEND[kind]));
    const file = (type, make) => downloadButton("button.xp-link", type.toUpperCase(), `${data.function}.${type}`, make);
    const files = [file("svg", () => standaloneSvg(view, svg)), file("dot", () => data.dot)];
    const hadFocus = canvas.contains(document.activeElement);
    show(svg, afresh);
    fill(
      panel,
      heading("Dataflow", functions, hasSides && segmented(MODES, app.state.graphMode, setMode)),
      data.note && h("p.xp-note", data.note),
      svg && [frame, h(".xp-legend", legend, h("span.xp-zoom", files, buttons))],
    );
    if (hadFocus) canvas.focus({ preventScroll: true });
    panel.classList.toggle("is-empty", !data.functions.length);
    if (panel.isConnected) light(app);
  }

  /** Show the graph around a key. A saved page that lacks it keeps the one that it shows. */
  async function load(around, opened = app.readonly ? undefined : app.state.groups) {
    const was = data?.function;
    try {
      data = await view.ask("graph", { around, opened });
      draw(data.function !== was);
    } catch (error) {
      if (svg && (error.absent || error.interrupted)) {
        if (error.absent) data = { ...data, note: "That part of the graph was left out of the saved page." };
        return draw(false);
      }
      [data, svg] = [{ functions: [] }, null];
      fill(panel, heading("Dataflow"), errorBox(error));
    }
  }

  const switchOf = (group) => svg?.querySelector(`[data-group="${CSS.escape(group)}"]`);

  /** The group stays where it was, under the pointer. A saved page has one open at a time. */
  async function toggle(button) {
    const { group } = button.dataset;
    const was = button.getBoundingClientRect();
    const others = app.readonly ? [] : data.opened.filter((key) => key !== group);
    await load(group, [data.function, ...others, ...(button.ariaExpanded === "true" ? [] : [group])]);
    app.set({ groups: [data.function, ...(data.opened ?? [])] });
    const now = switchOf(group)?.getBoundingClientRect();
    if (!now) return;
    canvas.scrollBy(now.x + now.width / 2 - was.x - was.width / 2, now.y - was.y);
    switchOf(group).focus({ preventScroll: true });
  }

  const reveal = latestOnly(async () => {
    const key = app.state.selection;
    const find = () => key && svg?.querySelector(withKey(key));
    const closed = () => key && svg?.querySelector(`.is-group[data-members~="${CSS.escape(key)}"]`);
    const holder = key && data.functions.find((name) => key === name || key.startsWith(`${name}.`));
    if (app.readonly) {
      if (holder && holder !== data.function) await load(holder);
      for (let group = null; closed() && closed().dataset.group !== group; ) {
        group = closed().dataset.group;
        await load(group, [data.function, group]);
      }
    }
    const elsewhere = find() ? find().matches(".is-cut") && !app.readonly : data.partial || closed() || holder !== data.function;
    const was = svg;
    if (holder && elsewhere && (!app.readonly || data.partial)) await load(key);
    const target = find() || svg?.querySelector(".xp-node.is-related") || svg?.querySelector(".xp-node:not(.is-same)");
    if (target && svg !== was) centreOn(target);
    else if (target) scrollWithin(canvas, target);
  });

  canvas.addEventListener("click", (event) => {
    const button = event.target.closest("[data-group]");
    if (!button) return;
    event.stopPropagation();
    toggle(button);
  });
  canvas.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || !event.target.dataset.group) return;
    event.preventDefault();
    toggle(event.target);
  });
  // With no listing beside it, the arrow keys move through the nodes instead of the lines.
  app.root.addEventListener(
    "keydown",
    (event) => {
      const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!direction || event.shiftKey || event.target.matches("select") || app.root.querySelector(".xp-line")) return;
      const keys = [...canvas.querySelectorAll(".xp-node[data-key]")].map((node) => node.dataset.key);
      const selection = keys[Math.max(keys.indexOf(app.state.selection) + direction, 0)];
      if (selection) app.set({ selection });
    },
    { signal: view.signal },
  );

  await load(app.state.function ?? undefined);
  view.follow(reveal);
  return panel;
}
