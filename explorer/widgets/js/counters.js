// The loops around the running statement, each with its values and the current one marked.

import { dim, h } from "./dom.js";

const VALUES_SHOWN = 8;

/** `jump` is given a moment to show, and `follow` the key of a loop to measure strides along. */
export function countersOf(data, tape, now, jump, follow) {
  const { statement, path } = tape[now];
  const valuesOf = (moment) => moment.path.map((turn) => data.turns[turn][0]);

  /** The moment of this statement with the loop at `value`, and the inner loops as near as can be. */
  function momentWith(depth, value) {
    const here = valuesOf(tape[now]);
    const fits = (moment, upTo) =>
      moment.statement === statement && valuesOf(moment).slice(0, upTo).every((v, d) => v === (d === depth ? value : here[d]));
    const exact = tape.findIndex((moment) => fits(moment, here.length));
    return exact >= 0 ? exact : tape.findIndex((moment) => fits(moment, depth + 1));
  }

  return statement.loops.map(({ key, name, role, vector }, depth) => {
    const [value, start, stop] = data.turns[path[depth]];
    const end = Math.min(stop, start + (data.played[key] ?? Infinity));
    const first = Math.max(start, Math.min(value - VALUES_SHOWN / 2, end - VALUES_SHOWN));
    const shown = Array.from({ length: Math.min(VALUES_SHOWN, end - first) }, (_, i) => first + i);
    // On pointerdown, because playing redraws a chip before a click could finish.
    const pressed = (act) => ({ onpointerdown: act, onclick: (event) => event.detail === 0 && act() });
    const chip = (v) => h("button.xp-value", { "aria-pressed": String(v === value), ...pressed(() => jump(momentWith(depth, v))) }, v);
    const rest = `${end < stop ? "… " : ""}of ${(stop - start).toLocaleString("en")}`;
    const chips = vector
      ? [h("span.xp-value.is-lanes", `${start}:${stop}`), dim(key in data.played ? "… at once" : "at once")]
      : [shown.map(chip), shown.length < stop - start && dim(rest)];
    const label = statement.moving.includes(depth)
      ? h("button.xp-loop", { "aria-pressed": String(depth === statement.along), title: `Show strides as ${name} advances`, ...pressed(() => follow(key)) }, name)
      : h("span.xp-loop", name);
    return h(".xp-counter", { "data-loop": name }, label, h(".xp-values-of", chips), dim(role));
  });
}
