// LLVM's own passes on one kernel: a list to step through, and the diff and the remarks of the chosen one.

import { latestOnly } from "./app.js";
import { columnOf, machineRow } from "./columns.js";
import { counted, dim, errorBox, fill, h, heading, moreButton, scrollWithin } from "./dom.js";
import { askForCode, codeBar, refill } from "./native.js";
import { light } from "./selection.js";
import { lineNumbers, sentenceOf } from "./trail.js";

const DIFF_ROWS = 1500;
const PASS_LEVELS = { IR: "On LLVM IR", machine: "On machine instructions" };

export async function llvmPassesPanel(view) {
  const { app } = view;
  const panel = h(".xp-follow");
  const list = h("nav.xp-llvm-list", { "aria-label": "LLVM's passes", tabindex: 0, onkeydown });
  const detail = h(".xp-llvm");
  let data, passes, chosen, showsAll = false;

  const listed = () => [...passes.keys()].filter((i) => showsAll || i === chosen || passes[i].changed || passes[i].remarks);
  const fail = (error) => refill(panel, data?.kernels.length > 0 && codeBar(app, data), errorBox(error));
  const about = () => ({ kernel: data.kernel, machine: app.state.machine });

  async function load() {
    const was = passes?.[chosen]?.name;
    data = await askForCode(app);
    if (!data.kernels.length) return fill(panel, h("p.xp-note", "This program has no kernels, so LLVM has nothing to do."));
    passes = await app.ask("llvm_passes", 0, about());
    chosen = Math.max(passes.findIndex((pass) => pass.changed && (!was || pass.name === was)), 0);
    draw();
    await showPass();
  }

  function draw() {
    const onclick = () => ((showsAll = !showsAll), draw());
    const idle = passes.filter((pass) => !pass.changed).length;
    const toggle = h("button.xp-link", { onclick, "aria-label": "Unchanged passes", "aria-pressed": String(showsAll) }, `${showsAll ? "Hide" : "Show"} ${idle} unchanged`);
    const items = listed().map((index, n, indices) => {
      const { name, level, changed, before, after, remarks } = passes[index];
      const growth = after === before ? "" : `${after > before ? "+" : "−"}${Math.abs(after - before)}`;
      return [
        level !== passes[indices[n - 1]]?.level && h(".xp-llvm-level", PASS_LEVELS[level]),
        h(
          `button.xp-llvm-item${changed ? "" : ".is-unchanged"}`,
          { onclick: () => choose(index), title: name, tabindex: -1, "data-pass": index },
          h("i"),
          h("span.xp-about", name),
          remarks > 0 && h("span.xp-badge", { title: counted(remarks, "remark") }, remarks),
          dim({ title: "The change in the number of instructions" }, growth),
        ),
      ];
    });
    fill(list, items);
    refill(panel, codeBar(app, data, toggle), h(".xp-llvm-split", list, detail));
    markChosen();
  }

  function markChosen() {
    for (const item of list.querySelectorAll("[data-pass]")) item.ariaCurrent = Number(item.dataset.pass) === chosen ? "step" : "false";
    scrollWithin(list, list.querySelector('[aria-current="step"]'));
  }

  function choose(index) {
    chosen = index;
    markChosen();
    showPass().catch(fail);
  }

  function onkeydown(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    event.stopPropagation();
    choose(listed()[listed().indexOf(chosen) + direction] ?? chosen);
  }

  const showPass = latestOnly(async () => {
    const [index, linesOf] = [chosen, data.calls[0].lines];
    const { name, before, after, changed } = passes[index];
    const { purpose, hunks, remarks } = await app.ask("llvm_pass", 0, { ...about(), index });
    const rows = hunks.flatMap((hunk, n) => (n ? [null, ...hunk] : hunk));
    const rowOf = (entry) => {
      if (!entry) return h(".xp-llvm-gap", "⋯");
      const [sign, ...line] = entry;
      const row = machineRow(data, linesOf, line, true);
      row.firstChild.after(h("span.xp-sign", sign));
      row.dataset.sign = sign;
      return row;
    };
    const from = (start) => {
      const left = rows.length - start - DIFF_ROWS;
      return [...rows.slice(start, start + DIFF_ROWS).map(rowOf), left > 0 && moreButton(counted(left, "more line"), async () => from(start + DIFF_ROWS))];
    };
    const remark = ([text, statement]) => {
      const origin = data.statements[statement];
      const where = origin && [origin.name, linesOf[statement].length > 0 && `, source ${lineNumbers(linesOf[statement])}`];
      return h("li", { "data-key": origin?.key }, h("span", text), origin && dim(where));
    };
    const size = changed ? `${before.toLocaleString("en")} to ${counted(after, "instruction")}` : "no change";
    const column = columnOf("pass", heading(name, `pass ${index + 1} of ${passes.length} · ${size}`), from(0));
    if (purpose) column.firstChild.after(h("p.xp-note", sentenceOf(purpose)));
    if (remarks.length) column.append(h("ol.xp-llvm-remarks", { "aria-label": "Remarks" }, remarks.map(remark)));
    fill(detail, column).dataset.pass = name;
    mark();
  });

  /** Light the lines that came from the selection. */
  function mark() {
    const { thread } = app.state;
    const lines = thread?.code?.kernel === data.kernel ? (thread.code.lines ?? []) : [];
    const statement = data.statements.findIndex(({ key }) => key === thread?.code?.statement);
    light(app);
    for (const row of detail.querySelectorAll(".xp-line[data-statement]")) {
      const own = data.calls[0].lines[row.dataset.statement];
      row.classList.toggle("is-followed", Number(row.dataset.statement) === statement || ("hue" in row.dataset && own.some((line) => lines.includes(line))));
    }
  }

  app.set({ codeTrail: null });
  await load();
  view.follow(() => passes && mark());
  view.watch(["thread"], () => passes && mark());
  const reload = latestOnly(() => load().catch(fail));
  view.watch(["kernel", "machine"], reload);
  return panel;
}
