// Before and after, side by side: a section for each open function, and a chip for each closed one.

import { dim, errorBox, fill, h, heading, moreButton, scrollWithin, withKey } from "./dom.js";
import { latestOnly, READING_MS, sleep } from "./app.js";
import { sectionRows } from "./section.js";
import { light } from "./selection.js";

const CLOSED = { changed: "Also changed", added: "Also new", removed: "Removed", same: "Unchanged" };
const CHIPS = 24;
const STAYING_MS = 800;
const BETWEEN_BLOCKS_MS = 20;

export async function diffPanel(view) {
  const { app } = view;
  const scroller = h(".xp-listing", { tabindex: 0, role: "group", "aria-label": "Listing" });
  const head = h(".xp-diff-head");
  const panel = h("section.xp-diff", head, scroller);
  const opened = new Map(); // from a function's name to its rows
  const onlyIn = (word) => view.sides && { removed: `${word} in ${view.sides[0]}`, added: `${word} in ${view.sides[1]}` };
  let sections;

  async function load() {
    const data = await view.ask("diff", app.state.types ? { types: true } : {});
    const chosen = data.sections.find((section) => section.name === app.state.function);
    sections = chosen ? [chosen] : data.sections;
    const changed = sections.filter((section) => section.status !== "same");
    panel.classList.toggle("is-single", !changed.length);
    panel.classList.toggle("is-loops", changed[0]?.status === "changed" && changed[0].kind === "kernel");
    const onclick = () => app.set({ types: !app.state.types });
    const types = h("button.xp-link", { onclick }, app.state.types ? "Hide types" : "Show types");
    const [before, after] = view.sides ?? ["Before", "After"];
    fill(head, changed.length > 0 && heading(before, data.before), heading(changed.length ? after : "Program", data.after, types));
    closeAll();
    await Promise.all(sections.filter((section) => section.rows || chosen).map(open));
    await draw();
  }

  /** A very long function opens with its first page alone. The whole then takes its place. */
  async function complete() {
    for (const section of sections.filter(({ provisional }) => provisional)) {
      [section.provisional, section.rows] = [false, null];
      await open(section);
      const top = scroller.scrollTop;
      await draw();
      scroller.scrollTop = top;
      await drawView();
    }
  }

  async function open(section) {
    const data = section.rows ? section : await view.ask("rows", { name: section.name, types: app.state.types });
    const rows = sectionRows(view, scroller, data, () => rows.element.parentNode && drawn());
    close(section.name);
    opened.set(section.name, rows);
  }

  function close(name) {
    opened.get(name)?.end();
    opened.delete(name);
  }
  const closeAll = () => [...opened.keys()].forEach(close);

  function drawn() {
    if (panel.isConnected) light(app);
    panel.dispatchEvent(new Event("xp-drawn"));
  }

  async function draw() {
    const closed = Object.entries({ ...CLOSED, ...onlyIn("Only") }).map(([status, label]) => {
      const members = sections.filter((section) => !opened.has(section.name) && section.status === status);
      return members.length > 0 && h(`.xp-closed.is-${status}`, dim(label), chips(members));
    });
    fill(scroller, sections.filter((section) => opened.has(section.name)).map(drawSection), closed);
    if (!panel.isConnected) return;
    await drawView();
    drawRest();
  }

  const openRows = () => sections.flatMap((section) => opened.get(section.name) ?? []);

  /** Promises whether any row in view was missing. */
  const drawView = async () => (await Promise.all(openRows().map((rows) => rows.showView()))).includes(true);

  const drawAll = () => Promise.all(openRows().map((rows) => rows.showAll()));

  /** Rows that are drawn may wrap, and push `element` out of view again. */
  async function scrollTo(element, margin) {
    do scrollWithin(scroller, element, margin);
    while ((await drawView()) && element.isConnected);
  }

  /** If the user stays, or turns to the listing, the rows out of view follow: to scroll to, search and copy. */
  const drawRest = latestOnly(async () => {
    await sleep(READING_MS);
    for (const rows of openRows()) while (!view.signal.aborted && (await rows.showMore())) await sleep(BETWEEN_BLOCKS_MS);
  });

  function chips(members) {
    async function onclick(section) {
      await open(section);
      await draw();
      await scrollTo(opened.get(section.name).element.previousElementSibling);
    }
    const chip = (section) => h("button.xp-chip", { onclick: () => onclick(section).catch(fail) }, section.name);
    const rest = members.slice(CHIPS);
    const more = moreButton(`${rest.length.toLocaleString("en")} more`, async () => chips(rest));
    return [...members.slice(0, CHIPS).map(chip), rest.length > 0 && more];
  }

  function drawSection({ name, status, kind }) {
    const onclick = () => {
      close(name);
      draw();
    };
    const state = { same: "unchanged", added: "new", ...onlyIn("only") }[status] ?? status;
    const about = dim(panel.classList.contains("is-single") ? kind : `${state} ${kind}`);
    const title = h("button.xp-section-title", { onclick, "aria-expanded": "true" }, h("b", name), about);
    return h(`.xp-section.is-${status}.is-${kind}`, sections.length > 1 && title, opened.get(name).element);
  }

  function fail(error) {
    scroller.querySelector(":scope > .xp-error")?.remove();
    scroller.prepend(errorBox(error));
  }

  const reveal = latestOnly(async () => {
    await complete().catch(fail);
    const key = app.state.selection;
    if (!key) return;
    const find = () => scroller.querySelector(`.xp-line${withKey(key)}`);
    const holds = ({ name }) => key === name || key.startsWith(`${name}.`) || key.startsWith(`${name}#`);
    const section = sections.find(holds);
    // A selection carried over from another step should not bury what this step changed.
    if (section && !opened.has(section.name) && shown) await open(section).then(draw, fail);
    if (section && !find()) await opened.get(section.name)?.show(key).catch(fail);
    if (find()) await scrollTo(find());
  });

  let shown = false;
  await load();
  for (const rows of openRows()) if (await rows.showChange()) break;
  view.follow(async () => {
    const firstChange = !shown && scroller.querySelector(".xp-hunk > .xp-row > *");
    await (firstChange ? scrollTo(firstChange, 120) : drawView());
    sleep(shown ? 0 : STAYING_MS).then(drawRest);
    await reveal();
    shown = true;
  });
  for (const type of ["pointerenter", "focusin"]) scroller.addEventListener(type, drawRest);
  for (const type of ["wheel", "pointerdown"]) scroller.addEventListener(type, drawAll, { passive: true }); // ahead of the scrolling
  app.root.addEventListener("xp-lines-wanted", ({ detail: drawings }) => drawings.push(drawAll()), { signal: view.signal });
  view.watch(["types"], () => load().then(reveal, fail));
  view.signal.addEventListener("abort", closeAll);
  return panel;
}
