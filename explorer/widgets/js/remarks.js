// What the pass said about each decision. The selected remark opens its comparison.

import { latestOnly } from "./app.js";
import { counted, dim, fill, h, heading, moreButton, scrollWithin, withKey } from "./dom.js";
import { badge, tick, tokens } from "./listing.js";
import { light } from "./selection.js";

export async function remarksPanel(view) {
  const data = await view.ask("remarks");
  if (!data.total && data.recorded) return null;

  function page({ items, total }) {
    const start = items.at(-1)?.number ?? 0;
    const more = async () => page(await view.ask("remarks", { start }));
    return [...items.map(drawRemark), start < total && moreButton(counted(total - start, "more remark"), more)];
  }

  /** Show a later page alone, with a way back to the first. */
  function jumpTo(later) {
    const back = h("button.xp-more", { onclick: () => jumpTo(data) }, "Back to the first remark");
    fill(list, later.items[0].number > 1 && back, page(later));
    light(view.app);
  }

  const reveal = latestOnly(async () => {
    const key = view.app.state.selection;
    const find = () => key && list.querySelector(`.xp-remark${withKey(key)}`);
    if (key && !find() && data.total > data.items.length) {
      const later = await view.ask("remarks", { key }).catch(() => null);
      if (later?.items.length) jumpTo(later);
    }
    if (find()) scrollWithin(list, list.querySelector(".xp-remark.is-selected:hover") ?? find(), 0);
  });

  const silent = "This pass did not use the rewriter, so it left no remarks. Lines are matched by name and text.";
  const list = h(".xp-remark-list", data.total ? page(data) : h("p.xp-note", silent));
  view.follow(reveal);
  return h("section.xp-remarks", heading("Remarks", data.summary), list);
}

function drawRemark(remark) {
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
    remark.line && h("span.xp-where", `line ${remark.line}`),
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
    h("tr", h("th"), columns.map((name) => h("th", name))),
    rows.map((row, i) => h("tr", h("td", h("b", names[i])), row.map((text, j) => cell(text, j, i > 0)))),
  );
}
