// One function in the diff. Its rows arrive in pages, and only those in view are on the page.

import { counted, h } from "./dom.js";
import { badge, line } from "./listing.js";
import { isShortList, windowed } from "./window.js";

const SIGNS = { same: "", changed: "~" };

/** `data` is a section of views/diff.py, with its first rows. `drawn` is called when rows come or go. */
export function sectionRows(view, scroller, data, drawn) {
  const { name, kind, status, total, page } = data;
  const { types } = view.app.state;
  const rows = new Map();
  const keep = (reply) => reply.rows.forEach((row) => rows.set(row.index, row));
  const ask = (where) => view.ask("rows", { name, types, ...where });
  const isChange = (item) => rows.has(item) && rows.get(item).status !== "same";
  const element = h("div");
  const unfolded = new Uint8Array(total);
  let items, list; // an item is a row's index, or the [start, end] of a run of rows that is folded away

  // A narrow listing puts the old lines of a kernel's hunk above the new, so those are drawn together.
  const isInHunk = (at) => kind === "kernel" && status === "changed" && isChange(items[at - 1]) && isChange(items[at]);

  // A saved page has rows in whole pages. A kernel is asked for those that are missing: for a short list, all at once.
  async function fetchRows(wanted) {
    const missing = (some) => some.filter((item) => Number.isInteger(item) && !rows.has(item));
    const starts = new Set(missing(wanted).map((index) => index - (index % page)));
    if (view.app.readonly) for (const start of starts) keep(await ask({ start }));
    else if (starts.size) keep(await ask({ indices: missing(isShortList(items.length) ? items : wanted) }));
  }

  async function draw(start, end) {
    const wanted = items.slice(start, end);
    await fetchRows(wanted);
    const elements = [];
    for (const item of wanted) {
      const row = rows.get(item);
      if (!row) elements.push(foldOf(item));
      else if (row.status === "same") elements.push(drawRow(row, status));
      else if (elements.at(-1)?.matches(".xp-hunk")) elements.at(-1).append(drawRow(row, status));
      else elements.push(h(".xp-hunk", drawRow(row, status)));
    }
    return elements;
  }

  function foldOf([start, end]) {
    async function onclick({ currentTarget }) {
      const top = currentTarget.getBoundingClientRect().top;
      unfold([[start, end]]);
      await list.show(items.indexOf(start));
      const first = element.querySelector(`[data-row="${start}"] > *`);
      if (first) scroller.scrollTop += first.getBoundingClientRect().top - top;
      await list.showView();
    }
    return h("button.xp-more", { onclick }, `⋯ ${counted(end - start, "more line")}`);
  }

  function unfold(ranges) {
    for (const [start, end] of ranges) unfolded.fill(1, Math.max(start, 0), end);
    items = [];
    unfolded.forEach((isShown, index) => {
      if (isShown) items.push(index);
      else if (Array.isArray(items.at(-1))) items.at(-1)[1]++;
      else items.push([index, index + 1]);
    });
    list?.end();
    list = windowed(scroller, items.length, draw, drawn, isInHunk);
    element.replaceChildren(list.element);
  }

  /** The first row of what `key` names. A saved page cannot ask, so it looks through what it has. */
  async function find(key) {
    const holds = (row) => row.before?.key === key || row.after?.key === key;
    const known = () => [...rows.values()].find(holds)?.index;
    if (known() !== undefined || rows.size === total) return known();
    try {
      return (await ask({ key })).found ?? undefined;
    } catch (error) {
      if (!error.absent) throw error;
    }
    for (let start = 0; start < total; start += page) await ask({ start }).then(keep, () => {});
    return known();
  }

  keep(data);
  unfold(data.ranges);
  return {
    element,
    showView: () => list.showView(),
    showMore: () => list.showMore(),
    showAll: () => list.showAll(),
    end: () => list.end(),
    /** Draw the first row that changed, and promise whether there is one. */
    async showChange() {
      const at = items.findIndex(isChange);
      if (at >= 0) await list.show(at);
      return at >= 0;
    },
    /** Draw the row of `key`, wherever it is. */
    async show(key) {
      const index = await find(key);
      if (index === undefined) return;
      if (!unfolded[index]) unfold([[index - 10, index + 30]]);
      await list.show(items.indexOf(index));
    },
  };
}

function drawRow({ index, status, before, after }, sectionStatus) {
  const side = (cell, sign) => line(cell, SIGNS[status] ?? sign, cell.badge && badge(cell.badge));
  const row = (...sides) => h(`.xp-row.is-${status}`, { "data-row": index }, sides);
  if (sectionStatus !== "changed") return row(side({ badge: before?.badge, ...(after ?? before) }, after ? "+" : "−"));
  const gap = (text) => h(".xp-gap", { "data-key": (before ?? after).key }, text && h("span", text));
  return row(before ? side(before, "−") : gap(), after ? side(after, "+") : gap(before.badge?.headline));
}
