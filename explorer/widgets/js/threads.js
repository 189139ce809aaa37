// A GPU's threads over memory: who touches which element, and what that costs a warp.

import { latestOnly } from "./app.js";
import { dim, errorBox, fill, h, heading, picker, segmented } from "./dom.js";
import { light } from "./selection.js";
import { sizeBoxes } from "./sizes.js";

const WARP = 32;
const LINE_BYTES = 128;
const MOST_ROWS = 32;
const MOST_COLUMNS = 32;

export async function threadsPanel(view) {
  const { app } = view;
  const panel = h(".xp-threads");
  const chosen = { block: 0, site: 0, instant: 0, warp: 0 };

  async function load() {
    const data = await view.ask("threads", { kernel: app.state.kernel, sizes: app.state.sizes, block: chosen.block || null });
    if (view.signal.aborted) return;
    if (!data.kernels.length) return fill(panel, h("p.xp-threads-note", "No loop of this program is bound to a GPU's threads."));
    const sites = data.launches.flatMap((launch) => launch.sites.map((site) => ({ ...site, launch })));
    const stage = h("section.xp-threads-stage");
    const buttons = sites.map((site, index) => siteButton(site, () => choose(index)));
    function choose(index) {
      chosen.site = index;
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
      fill(stage, siteStage(sites[index], chosen));
    }
    const ofLaunch = (launch) => buttons.filter((_, index) => sites[index].launch === launch);
    const list = h(
      "section.xp-threads-list",
      heading("Accesses", "", picker("Kernel", data.kernels, data.kernel, (kernel) => app.set({ kernel }))),
      h(".xp-threads-controls.xp-needs-kernel", sizeBoxes(app, data.sizes), blockBox(data)),
      h(".xp-listing", data.launches.map((launch) => [h(".xp-threads-launch", launch.about), ofLaunch(launch)])),
    );
    fill(panel, data.fault && errorBox(data.fault), list, stage);
    if (sites.length) choose(Math.min(chosen.site, sites.length - 1));
    light(app);
  }

  function blockBox({ launches }) {
    const onchange = (event) => {
      chosen.block = Math.max(Math.floor(event.target.value) || 0, 0);
      reload().then(() => panel.querySelector(".xp-threads-block")?.focus());
    };
    const max = Math.max(...launches.map((launch) => launch.blocks), 1) - 1;
    const value = Math.min(chosen.block, max);
    return h("label", dim("block "), h("input.xp-threads-block", { type: "number", min: 0, max, value, onchange }));
  }

  const reload = latestOnly(() => load().catch((error) => panel.prepend(errorBox(error))));
  await load();
  view.watch(["kernel", "sizes"], reload);
  return panel;
}

const costMark = ({ times, verdict }) => h(`span.xp-cost.is-${times > 1 ? "slow" : "fine"}`, times > 1 ? "▲ " : "✓ ", verdict);

const siteButton = (site, onclick) =>
  h("button.xp-site", { onclick, "data-key": site.key }, h("span.xp-mono", site.text), dim(`${site.verb} ${site.memory}`), costMark(site.worst));

function siteStage(site, chosen) {
  const pictures = h("div");
  chosen.instant = Math.min(chosen.instant, site.instants.length - 1);

  function draw() {
    const instant = site.instants[chosen.instant];
    const warp = instant.warps[chosen.warp] ? chosen.warp : instant.warps.findIndex(Boolean);
    const cost = instant.warps[warp];
    const labels = instant.warps.map((_, index) => `warp ${index}`).filter((_, index) => instant.warps[index]);
    const pickWarp = (label) => {
      chosen.warp = Number(label.slice(5));
      draw();
      pictures.querySelector("select").focus();
    };
    const each = instant.lanes > 1 ? `, ${instant.lanes} elements each` : "";
    fill(
      pictures,
      heading("Who touches what", `the threads of block ${site.launch.block}${each}`, picker("Warp", labels, `warp ${warp}`, pickWarp)),
      elementPicture(site, instant, warp),
      heading(site.memory === "shared" ? "Banks" : "Sectors", `warp ${warp}, in rows of ${LINE_BYTES} bytes`, costMark(cost)),
      memoryPicture(site, instant, warp, cost),
      h("p.xp-threads-note", cost.detail),
    );
  }
  const turns = Object.fromEntries(site.instants.map((instant, index) => [instant.turns, index]));
  const pickTurn = (index) => {
    chosen.instant = index;
    draw();
  };
  draw();
  return [site.instants.length > 1 && h(".xp-threads-controls", segmented(turns, chosen.instant, pickTurn)), pictures];
}

/** Maps each place to the threads that touch it. `placesOf` turns an element into places. */
function threadsAt({ elements, lanes }, placesOf, only = () => true) {
  const found = new Map();
  elements.forEach((first, thread) => {
    for (let lane = 0; first >= 0 && only(thread) && lane < lanes; lane++) {
      for (const place of placesOf(first + lane)) found.set(place, new Set(found.get(place)).add(thread));
    }
  });
  return found;
}

function subscriptOf({ buffer, shape }, element) {
  const index = shape.map((size, axis) => Math.floor(element / shape.slice(axis + 1).reduce((a, b) => a * b, 1)) % size);
  return `${buffer}[${index.join(", ")}]`;
}

function threadCell(threads, state, what) {
  if (!threads) return h(`td.is-${state}`);
  const list = [...threads];
  const who = list.length > 1 ? `${list.length} threads: ${list.slice(0, 8).join(", ")}${list.length > 8 ? ", …" : ""}` : `thread ${list[0]}`;
  return h(`td.is-${state}`, { title: `${what}: ${who}` }, list[0], list.length > 1 && h("sup", "+"));
}

const ascendingOnce = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);

/** The buffer with its last axis across. Only rows and columns that are touched are drawn. */
function elementPicture(site, instant, warp) {
  const width = site.shape.at(-1) ?? 1;
  const touched = threadsAt(instant, (element) => [element]);
  const isOurs = (thread) => Math.floor(thread / WARP) === warp;
  const ours = [...touched].filter(([, threads]) => [...threads].some(isOurs)).map(([element]) => element);
  function windowOf(of, most) {
    const all = ascendingOnce([...touched.keys()].map(of));
    const start = Math.max(Math.min(all.indexOf(Math.min(...ours.map(of))), all.length - most), 0);
    return { shown: all.slice(start, start + most), total: all.length };
  }
  const rows = windowOf((element) => Math.floor(element / width), MOST_ROWS);
  const columns = windowOf((element) => element % width, MOST_COLUMNS);
  const cell = (element) => {
    const threads = touched.has(element) && [...touched.get(element)].sort((a, b) => isOurs(b) - isOurs(a));
    return threadCell(threads, !threads ? "idle" : isOurs(threads[0]) ? "ours" : "theirs", subscriptOf(site, element));
  };
  const rowName = (row) => subscriptOf(site, row * width).replace(/\d*\]$/, site.shape.length ? ":]" : "]");
  const table = h(
    "table.xp-thread-map",
    h("tr", h("th"), columns.shown.map((column) => h("th", column))),
    rows.shown.map((row) => h("tr", h("th", rowName(row)), columns.shown.map((column) => cell(row * width + column)))),
  );
  const isPart = rows.total > MOST_ROWS || columns.total > MOST_COLUMNS;
  const extent = ` The block touches ${rows.total} × ${columns.total} rows and columns; this is the part at the warp.`;
  return [scrollingMap(table), h("p.xp-threads-note", "Numbers are threads, bold for the chosen warp; + marks a shared element.", isPart && extent)];
}

/** Memory as the hardware sees it: 32 words to a row, which are four sectors or one of each bank. */
function memoryPicture(site, instant, warp, cost) {
  const wordsOf = (element) => Array.from({ length: Math.max(site.size / 4, 1) }, (_, i) => Math.floor((element * site.size) / 4) + i);
  const touched = threadsAt(instant, wordsOf, (thread) => Math.floor(thread / WARP) === warp);
  const words = [...touched.keys()];
  const moved = new Set(words.map((word) => word >> 3));
  const across = [...Array(WARP).keys()];
  const isShared = site.memory === "shared";
  const clashes = (bank) => isShared && cost.times > 1 && words.filter((word) => word % WARP === bank).length > 1;
  const nameOf = (word) => subscriptOf(site, Math.floor((word * 4) / site.size));
  const state = (word) => {
    if (touched.has(word)) return clashes(word % WARP) ? "clash" : "ours";
    return !isShared && moved.has(word >> 3) ? "wasted" : "idle";
  };
  const top = isShared ? across.map((bank) => h("th", clashes(bank) ? `▲${bank}` : bank)) : [0, 1, 2, 3].map((i) => h("th", { colspan: 8 }, `sector ${i}`));
  const rows = ascendingOnce(words.map((word) => Math.floor(word / WARP) * WARP));
  const table = h(
    `table.xp-thread-map.is-${site.memory}`,
    h("tr", h("th"), top),
    rows.map((first) => h("tr", h("th", nameOf(first)), across.map((i) => threadCell(touched.get(first + i), state(first + i), nameOf(first + i))))),
  );
  const isWasteful = !isShared && moved.size * 8 > words.length;
  return [scrollingMap(table), isWasteful && h("p.xp-threads-note", "Hatched words are moved, but not wanted.")];
}

const scrollingMap = (table) => h(".xp-thread-scroll", { tabindex: 0 }, table);
