// Before and after, side by side: a section for each open function, and a chip for each closed one.

import { dim, errorBox, fill, h, heading, moreButton, scrollWithin, withKey } from "./dom.js";
import { latestOnly } from "./app.js";
import { sectionRows } from "./section.js";
import { light } from "./selection.js";

const CLOSED = { changed: "Also changed", added: "Also new", removed: "Removed", same: "Unchanged" };
const CHIPS = 24;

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
    draw();
  }

  /** A very long function opens with its first page alone. The whole then takes its place. */
  async function complete() {
    for (const section of sections.filter(({ provisional }) => provisional)) {
      [section.provisional, section.rows] = [false, null];
      await open(section);
      const top = scroller.scrollTop;
      draw();
      scroller.scrollTop = top;
    }
  }

  async function open(section) {
    const data = section.rows ? section : await view.ask("rows", { name: section.name, types: app.state.types });
    const rows = sectionRows(view, scroller, data, () => rows.element.parentNode && drawn());
    await rows.ready;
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

  function draw() {
    const closed = Object.entries({ ...CLOSED, ...onlyIn("Only") }).map(([status, label]) => {
      const members = sections.filter((section) => !opened.has(section.name) && section.status === status);
      return members.length > 0 && h(`.xp-closed.is-${status}`, dim(label), chips(members));
    });
    fill(scroller, sections.filter((section) => opened.has(section.name)).map(drawSection), closed);
    drawn();
  }

  function chips(members) {
    async function onclick(section) {
      await open(section);
      draw();
      scrollWithin(scroller, opened.get(section.name).element.previousElementSibling);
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
    if (find()) scrollWithin(scroller, find());
  });

  let shown = false;
  await load();
  view.follow(async () => {
    const firstChange = scroller.querySelector(".xp-hunk > .xp-row > *");
    if (!shown && firstChange) scrollWithin(scroller, firstChange, 120);
    await reveal();
    shown = true;
  });
  view.watch(["types"], () => load().then(reveal, fail));
  view.signal.addEventListener("abort", closeAll);
  return panel;
}
