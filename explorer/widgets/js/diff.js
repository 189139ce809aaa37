// Before and after, side by side. Rows arrive in pages, so a long function costs no more than a short.

import { counted, dim, errorBox, fill, h, heading, moreButton, scrollWithin, withKey } from "./dom.js";
import { latestOnly } from "./app.js";
import { badge, line } from "./listing.js";
import { light } from "./selection.js";

const SIGNS = { same: "", changed: "~" };
const CLOSED = { changed: "Also changed", added: "Also new", removed: "Removed", same: "Unchanged" };
const CHIPS = 24;

export async function diffPanel(view) {
  const { app } = view;
  const scroller = h(".xp-listing");
  const head = h(".xp-diff-head");
  const panel = h("section.xp-diff", head, scroller);
  const options = () => (app.state.types ? { types: true } : {});
  let sections;

  async function load() {
    const data = await view.ask("diff", options());
    sections = data.sections.map((section) => ({ ...section, rows: section.rows && byIndex(section.rows) }));
    const changed = sections.filter((section) => section.status !== "same");
    panel.classList.toggle("is-single", !changed.length);
    panel.classList.toggle("is-loops", changed[0]?.status === "changed" && changed[0].kind === "kernel");
    const onclick = () => app.set({ types: !app.state.types });
    const types = h("button.xp-link", { onclick }, app.state.types ? "Hide types" : "Show types");
    fill(
      head,
      changed.length > 0 && heading("Before", data.before),
      heading(changed.length ? "After" : "Program", data.after, types),
    );
    draw();
  }

  async function fetchRows(section, where = {}) {
    const data = await view.ask("rows", { name: section.name, types: app.state.types, ...where });
    section.total = data.total;
    section.rows = byIndex(data.rows, section.rows);
    draw();
    return [];
  }

  function draw() {
    const closed = Object.entries(CLOSED).map(([status, label]) => {
      const members = sections.filter((section) => !section.rows && section.status === status);
      return members.length > 0 && h(`.xp-closed.is-${status}`, dim(label), chips(members));
    });
    fill(scroller, sections.filter((section) => section.rows).map(drawSection), closed);
    light(app);
    panel.dispatchEvent(new Event("xp-drawn"));
  }

  function chips(members) {
    const chip = (section) =>
      h("button.xp-chip", { onclick: () => fetchRows(section).catch(fail) }, section.name);
    const rest = members.slice(CHIPS);
    const more = moreButton(`${rest.length.toLocaleString("en")} more`, async () => chips(rest));
    return [...members.slice(0, CHIPS).map(chip), rest.length > 0 && more];
  }

  function drawSection(section) {
    const close = () => {
      section.rows = null;
      draw();
    };
    const status = { same: "unchanged", added: "new" }[section.status] ?? section.status;
    const title = h(
      "button.xp-section-title",
      { onclick: close, "aria-expanded": "true" },
      h("b", section.name),
      dim(panel.classList.contains("is-single") ? section.kind : `${status} ${section.kind}`),
    );
    const items = [];
    let next = 0;
    const skipTo = (index, start = next) => {
      const label = `⋯ ${counted(index - start, "more line")}`;
      if (index > start) items.push(moreButton(label, () => fetchRows(section, { start })));
    };
    for (const index of [...section.rows.keys()].sort((a, b) => a - b)) {
      skipTo(index);
      const row = section.rows.get(index);
      if (row.status !== "same" && !items.at(-1)?.matches(".xp-hunk")) items.push(h(".xp-hunk"));
      if (row.status === "same") items.push(drawRow(row, section.status));
      else items.at(-1).append(drawRow(row, section.status));
      next = index + 1;
    }
    skipTo(section.total);
    return h(`.xp-section.is-${section.status}.is-${section.kind}`, sections.length > 1 && title, items);
  }

  const fail = (error) => scroller.prepend(errorBox(error));

  const reveal = latestOnly(async () => {
    const key = app.state.selection;
    if (!key) return;
    const find = () => scroller.querySelector(`.xp-line${withKey(key)}`);
    const holds = ({ name }) => key === name || key.startsWith(`${name}.`) || key.startsWith(`${name}#`);
    const section = sections.find(holds);
    // A selection carried over from another step should not bury what this step changed.
    if (!find() && section && (section.rows || shown)) await fetchRows(section, { key }).catch(fail);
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
  view.watch(["types"], () => load().catch(fail));
  return panel;
}

function byIndex(rows, known) {
  return new Map([...(known ?? []), ...rows.map((row) => [row.index, row])]);
}

function drawRow({ status, before, after }, sectionStatus) {
  const side = (cell, sign) => line(cell, SIGNS[status] ?? sign, cell.badge && badge(cell.badge));
  if (sectionStatus !== "changed") {
    return h(`.xp-row.is-${status}`, side({ badge: before?.badge, ...(after ?? before) }, after ? "+" : "−"));
  }
  const gap = (text) => h(".xp-gap", { "data-key": (before ?? after).key }, text && h("span", text));
  return h(`.xp-row.is-${status}`, before ? side(before, "−") : gap(), after ? side(after, "+") : gap(before.badge?.headline));
}
