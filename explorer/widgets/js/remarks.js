// What the pass said about each decision. The selected remark opens its comparison.

import { counted, dim, h, heading, moreButton, scrollWithin, withKey } from "./dom.js";
import { badge, tick, tokens } from "./listing.js";

export async function remarksPanel(view) {
  const data = await view.ask("remarks");
  if (!data.total && data.recorded) return null;

  const page = ({ items, total }) => {
    const start = items.at(-1)?.number ?? 0;
    const more = async () => page(await view.ask("remarks", { start }));
    return [...items.map(drawRemark), start < total && moreButton(counted(total - start, "more remark"), more)];
  };
  const silent = "This pass did not use the rewriter, so it left no remarks. Lines are matched by name and text.";
  const list = h(".xp-remark-list", data.total ? page(data) : h("p.xp-note", silent));
  view.follow(() => {
    const { selection } = view.app.state;
    const selected = selection && list.querySelector(`.xp-remark${withKey(selection)}`);
    if (selected && !list.querySelector(".xp-remark.is-selected:hover")) scrollWithin(list, selected, 0);
  });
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
      h("span.xp-cause", remark.cause === "note" ? "" : remark.cause),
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
