// The rows of the Codegen columns. Each carries, as colour and as a number, the source lines that it came from.

import { counted, dim, fill, h, moreButton } from "./dom.js";
import { code } from "./listing.js";
import { hueOf } from "./selection.js";
import { machineTokens, pythonTokens, withoutTypes } from "./syntax.js";
import { lineNumbers, stepLink } from "./trail.js";

const ROWS_AT_ONCE = 2500;
const SHORTEST_FOLD = 3;
const FOLDS = { boilerplate: "of calling boilerplate", constants: "of constants" };

/** `lines` are the row's source lines, the main one first. Without `tinted`, only the number shows them. */
function linkedRow({ key, lines = [], tinted = true, number, ...data }, cell, title) {
  const row = h(
    ".xp-line",
    { "data-key": key, "data-lines": lines.join(" ") || null, "data-hue": tinted && lines.length > 0 && hueOf(lines[0]) },
    h("span.xp-number", { title }, number ?? lines[0], !number && lines.length > 1 && h("sup", "+")),
    code(cell),
  );
  for (const [name, value] of Object.entries(data)) if (value != null) row.dataset[name] = value;
  return row;
}

const sourceTitle = (lines) => (lines.length ? `From source ${lineNumbers(lines)}` : null);

/** A loop that holds the work of several lines belongs to none of them. */
const isTinted = (statement, lines) => lines.length === 1 || /^(store|block)/.test(statement.name);

export function sourceRows(rows, used, types) {
  return rows.map(({ number, text, key, gone }) => {
    const indent = (text.length - text.trimStart().length) / 4;
    const cell = { indent, tokens: pythonTokens(text.trimStart() || " ", types) };
    const row = linkedRow({ key, number, lines: [number], tinted: used.has(number) }, cell);
    row.classList.toggle("is-gone", Boolean(gone));
    return row;
  });
}

/** Why the struck lines have no code, with a link to the step that ended each. */
export function sourceNotes(app, rows) {
  const groups = Map.groupBy(rows.filter((row) => row.gone), ({ gone }) => `${gone.stop} ${gone.kind}`);
  return [...groups.values()].slice(0, 3).map((some) => {
    const [{ gone }, words] = [some[0], lineNumbers(some.map((row) => row.number))];
    const [has, them] = some.length > 1 ? ["have", "them"] : ["has", "it"];
    return h("p.xp-note", `L${words.slice(1)} ${has} no code: `, stepLink(app, gone.stop), ` ${gone.kind} ${them}.`);
  });
}

export function loopRows(data, linesOf) {
  return data.loops.map(({ key, statement, ...cell }) => {
    const lines = statement ? linesOf[statement] : []; // the first is the kernel itself
    return linkedRow({ key, lines, statement, tinted: statement > 0 && isTinted(data.statements[statement], lines) }, cell, sourceTitle(lines));
  });
}

/** One line of LLVM IR or assembly, as views/code.py packs it. */
export function machineRow(data, linesOf, [text, statement, instruction, fold], types) {
  const origin = data.statements[statement];
  const lines = origin ? linesOf[statement] : [];
  const isLost = !origin && !fold && /^ +[^ .]/.test(text);
  const row = linkedRow(
    {
      key: origin && (instruction ? `${origin.key}@${instruction}` : origin.key),
      lines: fold ? [] : lines,
      tinted: origin && isTinted(origin, lines),
      number: isLost ? "?" : null,
      statement: origin && !fold ? statement : null,
      instruction: instruction || null,
    },
    { indent: 0, tokens: machineTokens((types ? text : withoutTypes(text)).replace(/^ +/, " ")) },
    isLost ? "No origin: LLVM kept no source line for this instruction" : sourceTitle(lines),
  );
  row.classList.toggle("is-lost", isLost);
  row.classList.toggle("is-boilerplate", Boolean(fold));
  row.title = text.trim();
  return row;
}

/** Runs of boilerplate are one button each, which gives way to its lines. `drawn` is told of new rows. */
export function machineRows(lines, rowOf, unfolded, drawn) {
  const runs = [];
  for (const line of lines) {
    const fold = unfolded ? null : line[3];
    if (fold && runs.at(-1)?.fold === fold) runs.at(-1).lines.push(line);
    else runs.push({ fold, lines: [line] });
  }

  function folded({ fold, lines }) {
    const onclick = () => {
      button.closest(".xp-listing").focus({ preventScroll: true });
      button.replaceWith(...lines.map(rowOf));
      drawn();
    };
    const button = h("button.xp-folded", { onclick, "aria-expanded": "false" }, h("span.xp-fold", "···"), dim(`${lines.length} lines ${FOLDS[fold]}`));
    return button;
  }

  function from(start) {
    const rows = runs.slice(start, start + ROWS_AT_ONCE).flatMap((run) => (run.lines.length < SHORTEST_FOLD ? run.lines.map(rowOf) : folded(run)));
    const left = runs.length - start - ROWS_AT_ONCE;
    const more = async () => (setTimeout(drawn), from(start + ROWS_AT_ONCE));
    return left > 0 ? [...rows, moreButton(counted(left, "more line"), more)] : rows;
  }
  return from(0);
}

/** A titled column. Its listing takes the focus, so that the arrow keys move through its lines. */
export function columnOf(kind, head, rows, ...notes) {
  const listing = h(".xp-listing", { tabindex: 0, role: "group", "aria-label": head.querySelector("b").textContent });
  return h(`section.xp-column.is-${kind}`, head, fill(listing, h("div", rows)), notes);
}
