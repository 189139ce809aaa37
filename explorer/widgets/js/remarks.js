// What the pass said about each decision. The selected remark opens its comparison.
// Filters run here, on a short index of all the remarks. Only the pages that show are fetched.

import { latestOnly, READING_MS, sleep } from "./app.js";
import { counted, dim, errorBox, fill, h, heading, moreButton, scrollWithin, withKey } from "./dom.js";
import { badge, tick, tokens } from "./listing.js";
import { queryPattern } from "./query.js";
import { light } from "./selection.js";

export async function remarksPanel(view) {
  const { app } = view;
  const first = await view.ask("remarks");
  if (!first.total && first.recorded) return null;
  if (!first.total) {
    const silent = "This pass keeps no record of its decisions, so it has no remarks. Lines are matched by name and text.";
    return h("section.xp-remarks", heading("Remarks"), h(".xp-remark-list", h("p.xp-note", silent)));
  }

  const list = h(".xp-remark-list.is-opening");
  const showAll = () => list.classList.remove("is-opening");
  const about = h("span", { role: "status" }, first.summary);
  let chosen = null; // the positions of the remarks that pass the filters; null if there are none
  let draws = 0;
  const index = async () => (first.total > first.items.length ? view.ask("remark_index") : first.items);
  const pageOf = (position) => (position < first.page ? first : view.ask("remarks", { start: position - (position % first.page) }));

  /** The remarks from the `start`th of those chosen, and a button for more. */
  async function batch(start) {
    const total = chosen?.length ?? first.total;
    const end = Math.min(start + first.page, total);
    const positions = chosen?.slice(start, end) ?? Array.from({ length: end - start }, (_, i) => start + i);
    const remarks = await Promise.all(positions.map(async (at) => (await pageOf(at)).items[at % first.page]));
    return [...remarks.map(drawRemark), end < total && moreButton(counted(total - end, "more remark"), () => batch(end))];
  }

  async function showFrom(start) {
    const mine = ++draws;
    const back = start > 0 && h("button.xp-more", { onclick: () => showFrom(0) }, "Back to the first remark");
    const items = await batch(start).catch(errorBox);
    if (mine !== draws) return;
    fill(list, back, items, chosen?.length === 0 && h("p.xp-note", "No remark passes the filter."));
    light(app);
  }

  const filter = latestOnly(async () => {
    const { kind, cause, text } = app.state.remarkFilter;
    const holder = first.functions.includes(app.state.function) && first.functions.length > 1 && app.state.function;
    const pattern = text && queryPattern(text);
    const passes = (remark) =>
      (!first.kinds[kind] || remark.kind === kind) &&
      (!first.causes[cause] || remark.cause === cause) &&
      (!holder || remark.function === holder) &&
      (!pattern || remark.text.search(pattern) >= 0);
    try {
      const isFiltered = first.kinds[kind] || first.causes[cause] || holder || pattern;
      chosen = isFiltered ? (await index()).flatMap((remark, at) => (passes(remark) ? [at] : [])) : null;
    } catch (error) {
      return fill(list, errorBox(error));
    }
    fill(about, chosen ? `${chosen.length.toLocaleString("en")} of ${first.total.toLocaleString("en")}${holder ? `, in ${holder}` : ""}` : first.summary);
    await showFrom(0);
  });

  const reveal = latestOnly(async () => {
    const key = app.state.selection;
    const find = () => key && list.querySelector(`.xp-remark${withKey(key)}`);
    if (key && !find() && first.total > first.items.length) {
      const all = await index().catch(() => []);
      const at = (chosen?.map((position) => all[position]) ?? all).findIndex((remark) => remark.key === key);
      if (at >= 0) await showFrom(at);
    }
    if (find()) showAll();
    if (find()) scrollWithin(list, list.querySelector(".xp-remark.is-selected:hover") ?? find(), 0);
  });

  await filter();
  view.watch(["remarkFilter"], filter);
  view.follow(reveal);
  view.follow(() => sleep(READING_MS).then(() => view.signal.aborted || showAll()));
  const isWorthFiltering = first.total > 1 || app.state.remarkFilter.text;
  return h("section.xp-remarks", heading("Remarks", about, isWorthFiltering && remarkFilters(app, first)), list);
}

/** The filters stay as you step. One whose value this step does not have lets everything through. */
function remarkFilters(app, { kinds, causes }) {
  const change = (field) => (event) => app.set({ remarkFilter: { ...app.state.remarkFilter, [field]: event.target.value } });
  function menu(field, noun, counts) {
    const option = ([value, count]) => h("option", { value, selected: value === app.state.remarkFilter[field] }, `${value} (${count.toLocaleString("en")})`);
    const options = Object.entries(counts).map(option);
    const isInUse = Object.hasOwn(counts, app.state.remarkFilter[field] ?? "");
    return (options.length > 1 || isInUse) && h("select.xp-picker", { "aria-label": `Remark ${noun}`, onchange: change(field) }, h("option", { value: "" }, `any ${noun}`), options);
  }
  const text = { type: "search", placeholder: "Filter", "aria-label": "Filter remarks", value: app.state.remarkFilter.text, oninput: change("text") };
  return h(".xp-remark-filters", menu("kind", "kind", kinds), menu("cause", "reason", causes), h("input.xp-field", text));
}

export function drawRemark(remark) {
  return h(
    ".xp-remark",
    { "data-key": remark.key, "data-related": remark.related, "data-headline": remark.headline },
    badge(remark),
    h(
      "div",
      h("b.xp-remark-title", tokens(remark.title)),
      h("span.xp-cause", remark.cause),
      h("p", tokens(remark.reason)),
      remark.table && comparison(remark.table),
    ),
    remark.place && h("span.xp-where", { title: remark.place }, remark.place),
  );
}

function comparison({ columns, names, rows, agrees, written }) {
  const cell = (text, column, later) =>
    h(
      "td",
      text,
      later && tick(agrees[column]),
      later && written && columns[column] === "arguments" && h("div", dim(`was ${written}`)),
    );
  return h(
    "table.xp-comparison",
    { style: `--parts: ${columns.length + 1}` },
    h("tr", h("th"), columns.map((name) => h("th", name))),
    rows.map((row, i) => h("tr", h("td", h("b", names[i])), row.map((text, j) => cell(text, j, i > 0)))),
  );
}
