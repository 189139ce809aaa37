// Each binding's shape, the constraints between sizes, and both at the sizes on the sliders.

import { counted, dim, errorBox, fill, h, heading, moreButton, picker, scrollWithin, withKey } from "./dom.js";
import { latestOnly } from "./app.js";
import { code, tick, tokens } from "./listing.js";
import { light } from "./selection.js";
import { sizeSlider } from "./sizes.js";

const PATIENCE = 400; // milliseconds

/** `settle` is called when the user lets go of a slider. */
export async function shapesPanel(view, settle = () => {}) {
  const { app } = view;
  const panel = h("section.xp-shapes");
  const table = h(".xp-shape-table");
  const verdict = h("span");
  const sizes = h(".xp-sizes");
  let data, sliders;

  const showNumbers = latestOnly(async () => {
    const rows = table.querySelectorAll(".xp-line").length;
    try {
      const now = await view.ask("sizes", { chosen: app.state.sizes, function: data.function, rows });
      for (const cell of table.querySelectorAll(".xp-now")) {
        fill(cell, now.shapes[cell.parentNode.dataset.key]);
      }
      for (const item of panel.querySelectorAll(".xp-constraint")) {
        const { holds, instance } = now.constraints[item.dataset.letter] ?? { holds: null };
        item.classList.toggle("is-broken", holds === false);
        fill(item.querySelector(".xp-instance"), holds === null ? dim("depends on data") : [instance, tick(holds)]);
      }
      const state = now.broken ? h("b.xp-bad", `${now.broken} broken by these sizes`) : "none broken by these sizes";
      fill(verdict, data.needed ? [`${data.needed} needed · `, state] : "none: any sizes will do");
      for (const slider of now.sliders) {
        if (!sliders.has(slider.name)) {
          sliders.set(slider.name, sizeSlider(app, slider.name, settle));
          sizes.append(sliders.get(slider.name).row);
        }
        sliders.get(slider.name).update(slider);
      }
    } catch (error) {
      fill(sizes, errorBox(error));
      sliders.clear();
    }
  });

  async function explain(button, key, axis) {
    const wasOpen = button.getAttribute("aria-expanded") === "true";
    table.querySelector("[aria-expanded=true]")?.setAttribute("aria-expanded", "false");
    table.querySelector(".xp-explanation")?.remove();
    if (wasOpen) return;
    const box = h(".xp-explanation");
    button.setAttribute("aria-expanded", "true");
    button.closest(".xp-line").after(box);
    fill(box, await view.ask("explanation", { function: data.function, key, axis }).then(drawExplanation, errorBox));
    if (box.isConnected) scrollWithin(table, box);
  }

  function drawShape(row) {
    if (!row.dims) return row.text;
    const dims = row.dims.map((formula, axis) => {
      const onclick = (event) => explain(event.currentTarget, row.key, axis);
      const title = `Why is axis ${axis} of ${row.name} this size?`;
      return [axis > 0 && ", ", h("button.xp-dimension", { onclick, title, "aria-expanded": "false" }, tokens(formula))];
    });
    return ["(", dims, row.dims.length === 1 ? ",)" : ")"];
  }

  function page({ rows, total }, start = 0) {
    const next = start + rows.length;
    const more = async () => {
      const items = page(await view.ask("shapes", { function: data.function, start: next }), next);
      setTimeout(showNumbers);
      return items;
    };
    const lines = rows.map((row) =>
      h(
        ".xp-line",
        { "data-key": row.key, "data-line": row.line },
        h("span.xp-number", row.line),
        code({ ...row, indent: row.indent - 1 }),
        h("span.xp-shape-of", drawShape(row), data.dtypes.length > 1 && row.dtype && dim(` ${row.dtype}`)),
        h("span.xp-now"),
        h("span.xp-letters", row.letters.map((letter) => h("span.xp-badge.is-kept", letter))),
      ),
    );
    return [...lines, next < total && moreButton(counted(total - next, "more binding"), more)];
  }

  async function load(args) {
    data = await view.ask("shapes", args);
    sliders = new Map();
    const columns = ["line", data.function ? "binding" : "buffer", "shape", data.function ? "now" : "", ""];
    const about = [data.dtypes.length === 1 && `all ${data.dtypes[0]}`, data.function && "click a dimension to explain it"];
    const choose = (name) => load({ function: name }).catch((error) => fill(panel, errorBox(error)));
    fill(
      panel,
      heading("Shapes", about.filter(Boolean).join(" · "), picker("Function", data.functions, data.function, choose)),
      data.error && errorBox(data.error),
      fill(table, h(".xp-columns", columns.map((name) => h("span", name))), page(data)),
      data.function && heading("Constraints", verdict),
      h(".xp-constraints", data.constraints.map(drawConstraint)),
      h(".xp-size-block", heading("Sizes", app.readonly ? "as saved" : "drag to try other sizes"), fill(sizes)),
    );
    light(app);
    // The numbers come from the kernel, which may be busy with a cell. The table need not wait.
    await Promise.race([showNumbers(), new Promise((resolve) => setTimeout(resolve, PATIENCE))]);
  }

  await load({});
  view.watch(["sizes"], showNumbers);
  view.follow(() => {
    const row = app.state.selection && table.querySelector(`.xp-line${withKey(app.state.selection)}`);
    if (row) scrollWithin(table, row);
  });
  return panel;
}

function drawConstraint({ letter, key, claim, cause, place }) {
  return h(
    ".xp-remark.xp-constraint",
    { "data-key": key, "data-letter": letter, "data-headline": `constraint ${letter}` },
    h("span.xp-badge.is-kept", letter),
    h("div", h("span.xp-mono", tokens(claim)), h("p", tokens(cause))),
    h("span.xp-where", { title: place }, h(".xp-instance"), place),
  );
}

function drawExplanation({ claim, steps }) {
  const step = ({ fact, rule, place }) =>
    h("li", h("span.xp-mono", tokens(fact)), dim(tokens(rule)), place && h("span.xp-where", { title: place }, place));
  return [h("b.xp-mono", tokens(claim)), h("ol", steps.map(step))];
}
