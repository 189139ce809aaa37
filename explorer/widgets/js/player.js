// The loop player: a kernel's recorded accesses, played over its buffers.

import { latestOnly } from "./app.js";
import { bufferPicture, cellSize } from "./buffers.js";
import { countersOf } from "./counters.js";
import { dim, errorBox, fill, h, heading, picker, scrollWithin, segmented } from "./dom.js";
import { line } from "./listing.js";
import { light } from "./selection.js";
import { sizeBoxes } from "./sizes.js";
import { statesAt, subscript, tapeOf } from "./tape.js";

const SPEEDS = { "1×": 6, "10×": 60 }; // steps a second

export async function playerPanel(view) {
  const { app } = view;
  const panel = h(".xp-player");
  let player, along;

  async function load(keepPlace = false) {
    const data = await view.ask("loops", { kernel: app.state.kernel, sizes: app.state.sizes, along });
    if (view.signal.aborted) return;
    const place = keepPlace ? player?.position() : undefined;
    player?.pause();
    const follow = (key) => {
      along = key;
      load(true).catch(fail);
    };
    player = createPlayer(view, data, place, follow);
    fill(panel, player.sections);
    light(app);
    player.fit();
  }
  const fail = (error) => {
    player?.pause();
    panel.querySelector(".xp-error")?.remove();
    panel.prepend(errorBox(error));
  };

  await load();
  if (!player) return panel;
  view.watch(["kernel", "sizes"], latestOnly(() => load().catch(fail)));
  view.watch(["selection"], () => player.seekTo(app.state.selection));
  const observer = new ResizeObserver(() => requestAnimationFrame(() => player.fit()));
  observer.observe(panel);
  view.signal.addEventListener("abort", () => {
    observer.disconnect();
    player.pause();
  });
  return panel;
}

function createPlayer({ app }, data, place, follow) {
  const tape = tapeOf(data);
  const shelf = h(".xp-buffers");
  const legend = h(".xp-legend.xp-cell-legend");
  const counters = h(".xp-counters");
  const accesses = h("table.xp-accesses");
  const count = h("span");
  const lines = data.lines.map((cell) => line(cell, ""));
  const listing = h(".xp-listing", lines);
  let now = place ?? (data.fault ? tape.length - 1 : data.opening);
  let pictures = [];
  let size, shelfWidth, frame;
  let speed = SPEEDS["1×"];

  function show(position) {
    if (!tape.length) return;
    now = Math.min(Math.max(position, 0), tape.length - 1);
    const moment = tape[now];
    const { statement } = moment;
    const { states, tiles, focus } = statesAt(data, tape, now);
    pictures.forEach(({ paint }, index) => paint(states[index], tiles[index], focus[index]));

    const loop = statement.loops[statement.along]?.name;
    const meanings = { now: "now", earlier: loop ? `earlier in ${loop}` : "earlier", tile: "rest of this tile", other: "other lines in this tile", stored: "stored" };
    fill(legend, Object.entries(meanings).map(([state, text]) => h("span.xp-cell-key", h(`i.is-${state}`), text)));
    fill(counters, countersOf(data, tape, now, jump, follow));
    fill(accesses, h("tr", h("th", "access"), h("th", loop && `as ${loop} advances`), h("th", "width")), moment.accesses.map(accessRow));
    fill(count, `${(now + 1).toLocaleString("en")} of ${tape.length.toLocaleString("en")}`);
    scrubber.value = now;
    scrubber.style.setProperty("--filled", now / (tape.length - 1 || 1));

    const around = new Set(statement.loops.map(({ key }) => key));
    data.lines.forEach((cell, i) => {
      lines[i].classList.toggle("is-running", cell.key === statement.key);
      lines[i].classList.toggle("is-around", [cell.key, ...cell.merged].some((key) => around.has(key)));
    });
    // Parts only ever grow, so that the controls and the listing keep still during play.
    for (const part of [shelf, counters]) part.style.minHeight = `${part.offsetHeight}px`;
    const running = listing.querySelector(".is-running");
    if (running) scrollWithin(listing, running, 50);
  }

  function accessRow({ buffer, runs, reads, writes, stride, width }) {
    const { name, shape } = data.buffers[buffer];
    const verb = writes ? (reads ? "update" : "store") : "load";
    return h("tr", h("td", h("span.xp-verb", verb), h("span.xp-mono", `${name}[${subscript(runs, shape)}]`)), h("td", stride), h("td", width));
  }

  function pause() {
    cancelAnimationFrame(frame);
    frame = null;
    fill(toggle, "Play").classList.remove("is-playing");
  }

  function play() {
    if (now === tape.length - 1) show(0);
    fill(toggle, "Pause").classList.add("is-playing");
    let last = performance.now();
    const tick = (time) => {
      const due = Math.floor(((time - last) * speed) / 1000);
      if (due > 0) {
        last = time;
        show(now + Math.min(due, speed / 6));
      }
      if (now === tape.length - 1) pause();
      else frame = requestAnimationFrame(tick);
    };
    frame = requestAnimationFrame(tick);
  }

  function jump(position) {
    pause();
    if (position >= 0) show(position);
  }

  /** Go to the next moment that passes `test`, from the start again if need be. */
  function seek(test) {
    const later = tape.findIndex((moment, at) => at > now && test(moment));
    const found = later < 0 ? tape.findIndex(test) : later;
    if (found >= 0) jump(found);
  }

  function seekTo(key) {
    const keys = [key, ...(data.lines.find((cell) => cell.key === key)?.merged ?? [])];
    const inside = ({ statement }) => [statement, ...statement.loops].some((part) => keys.includes(part.key));
    if (tape.length && !inside(tape[now])) seek(inside);
  }

  function fit() {
    const fitting = cellSize(data.buffers, (shelf.clientWidth || 700) - 32);
    if (shelf.clientWidth !== shelfWidth) shelf.style.minHeight = counters.style.minHeight = "";
    shelfWidth = shelf.clientWidth;
    if (fitting !== size) {
      size = fitting;
      const touches = (index, cell) => (moment) =>
        moment.accesses.some(({ buffer, runs }) => buffer === index && runs.some(([start, n]) => start <= cell && cell < start + n));
      pictures = data.buffers.map((buffer, index) => bufferPicture(buffer, size, (cell) => seek(touches(index, cell))));
      fill(shelf, pictures.map(({ figure }) => figure));
      if (!tape.length) for (const { paint } of pictures) paint(new Map(), [], []);
    }
    show(now);
  }

  const toggle = h("button.xp-button.xp-play", { onclick: () => (frame ? pause() : play()) }, "Play");
  const nudge = (sign, label, by) => h("button.xp-button.is-square", { onclick: () => jump(now + by), title: label, "aria-label": label }, sign);
  const oninput = () => jump(Number(scrubber.value));
  const scrubber = h("input.xp-range", { type: "range", min: 0, max: tape.length - 1, "aria-label": "Iteration", oninput });

  const partial = data.buffers.some(({ rows, columns, shape }) => rows.length * columns.length < shape.reduce((a, b) => a * b, 1));
  const notes = [...data.notes, partial && "Large buffers show only a part, around what is touched.", !tape.length && !data.fault && "At these sizes it touches no memory."];
  const kernels = picker("Kernel", data.kernels, data.kernel, (kernel) => app.set({ kernel }));
  const sections = [
    h(
      "section.xp-stage",
      heading("Tiling and access", kernels ? "" : data.kernel, sizeBoxes(app, data.sizes), kernels),
      data.fault && errorBox(`The run stops here. ${data.fault}`),
      shelf,
      legend,
      notes.some(Boolean) && h("p.xp-note", notes.filter(Boolean).join(" ")),
    ),
    h(
      "section.xp-iteration",
      { hidden: !tape.length },
      heading("Iteration", count, segmented(SPEEDS, speed, (chosen) => (speed = chosen)), toggle),
      h(".xp-transport", nudge("‹", "Previous iteration", -1), scrubber, nudge("›", "Next iteration", 1)),
      counters,
      accesses,
    ),
    h("section.xp-played", heading("Loops", dim("click a line or a cell to go to it")), listing),
  ];
  return { sections, fit, pause, seekTo, position: () => now };
}
