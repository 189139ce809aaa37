// A step of TVM's that we cannot read: why not, and the diff of what TVM printed.

import { counted, h, heading, moreButton } from "./dom.js";
import { line, tokens } from "./listing.js";

export async function printedPanel(view) {
  if (view.app.rail.stops[view.stop].level === "native") {
    const why = "These stops show what explorer's own back end makes of the last step, and explorer cannot read that step.";
    return h("section.xp-tvm-text", h("p.xp-tvm-text-why", h("b", "No native code. "), why));
  }
  const first = await view.ask("printed");

  function drawPrintedRow(row) {
    if (!row) return h(".xp-tvm-text-skip", "⋯");
    if (!first.changed) return h(".xp-row.is-same", line(row.after, ""));
    const side = (cell, sign) => (cell ? line(cell, { same: "", changed: "~" }[row.status] ?? sign) : h(".xp-gap"));
    return h(`.xp-row.is-${row.status}`, side(row.before, "−"), side(row.after, "+"));
  }

  function drawPage({ rows, total }, start) {
    const next = start + rows.length;
    const more = async () => drawPage(await view.ask("printed", { start: next }), next);
    return [...rows.map(drawPrintedRow), next < total && moreButton(`⋯ ${counted(total - next, "more line")}`, more)];
  }

  const about = "as TVM prints it";
  return h(
    "section.xp-diff.xp-tvm-text",
    h("p.xp-tvm-text-why", h("b", "Text only. "), tokens(first.why), " So this step has no graph, shapes or run."),
    h(".xp-diff-head", first.changed && heading("Before", about), heading(first.changed ? "After" : "Program", about)),
    h(".xp-listing", { tabindex: 0, "aria-label": "TVM's text" }, drawPage(first, 0)),
  );
}
