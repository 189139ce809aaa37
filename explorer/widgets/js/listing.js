// Tokens and lines of code. A token is [text, role, key, changed].

import { h } from "./dom.js";

const PLAIN_ROLES = new Set(["text", "number", "use", "definition"]);

/** Neighbours that look alike are joined, because the browser's time goes by the number of nodes. */
export function tokens(list) {
  const joined = [];
  for (const [text, ownRole, key, changed] of list) {
    const role = !key && PLAIN_ROLES.has(ownRole) ? "text" : ownRole;
    const last = joined.at(-1);
    if (role === "text" && last?.[1] === "text" && !last[3] === !changed && !isArrow(text) && !isArrow(last[0])) last[0] += text;
    else joined.push([text, role, key, changed]);
  }
  return joined.map(token);
}

const isArrow = (text) => text.includes("->");

function token([text, role, key, changed], index, list) {
  if (list[index + 1]?.[1] === "fold") text = text.replace(/ $/, "\u00a0"); // never wrap before a fold
  if (role === "fold") return h("span.xp-fold", { title: key }, text);
  if (role === "text" && !changed) return isArrow(text) ? h("span.xp-unbroken", text) : text;
  const [, space, name] = role === "operator" ? text.match(/^([RTI]\.)?(.*)$/s) : [null, null, text];
  const classes = `span.xp-token.is-${role}${changed ? ".is-changed" : ""}`;
  return h(classes, { "data-key": key }, space && h("span.xp-dim", space), name);
}

/** The code of a line. What does not fit wraps under itself. */
export const code = (cell) =>
  h("span.xp-code", { style: `--indent: ${cell.indent}` }, tokens(cell.tokens));

/** A line of a listing, with its source line and a sign in the gutter. */
export const line = (cell, sign, ...rest) =>
  h(
    ".xp-line",
    { "data-key": cell.key, "data-line": cell.line },
    h("span.xp-number", cell.number ?? cell.line),
    h("span.xp-sign", sign),
    code(cell),
    rest,
  );

export const badge = ({ number, tone, headline }) =>
  h(`span.xp-badge.is-${tone}`, { title: headline }, number);

export const tick = (good) =>
  h(`span.xp-tick.is-${good ? "good" : "bad"}`, { role: "img", "aria-label": good ? "yes" : "no" });
