// The analyses of the selection, in a strip under the listing and as marks on the listing itself.

import { dim, errorBox, fill, h, segmented, spacer, withKey } from "./dom.js";
import { latestOnly } from "./app.js";
import { tokens } from "./listing.js";

const MARKS = ["is-inside", "is-free", "is-bound", "is-impure"];
const NAMES_SHOWN = 8;

export function scopeStrip(view, listing) {
  const strip = h(".xp-scope", { "aria-live": "polite" });
  let scope = null;

  function mark() {
    for (const name of MARKS) {
      for (const element of listing.querySelectorAll(`.xp-listing .${name}`)) element.classList.remove(name);
    }
    if (!scope) return;
    const inside = new Set(scope.lines);
    const keysOf = ({ names }) => new Set(names.map(([, , key]) => key));
    const [free, bound] = [keysOf(scope.free), keysOf(scope.bound)];
    const side = scope.side === "after" ? "last-child" : "first-child";
    for (const line of listing.querySelectorAll(`.xp-line:${side}`)) {
      if (!inside.has(line.dataset.key)) continue;
      line.classList.add("is-inside");
      for (const token of line.querySelectorAll("[data-key]")) {
        token.classList.toggle("is-free", free.has(token.dataset.key));
        token.classList.toggle("is-bound", bound.has(token.dataset.key));
      }
    }
    const impure = scope.impure && `.xp-line${withKey(scope.impure[2])}:${side}`;
    if (impure) listing.querySelector(impure)?.classList.add("is-impure");
  }

  function names(label, { names, total }) {
    const shown = names.slice(0, NAMES_SHOWN);
    const rest = total - shown.length;
    const title = names.map(([name]) => name).join(", ");
    return h(
      `span.xp-names.is-${label}`,
      h("span.xp-names-label", label),
      total ? tokens(shown) : dim("none"),
      rest > 0 && dim({ title }, `+${rest.toLocaleString("en")}`),
    );
  }

  function draw(key) {
    strip.dataset.scope = scope ? key : "";
    if (!scope) return fill(strip, dim("Select a binding, branch or function to see its free and bound variables."));
    const choose = (selection) => view.app.set({ selection });
    fill(
      strip,
      h("span", dim(scope.kind, " "), h("b.xp-mono", scope.name)),
      names("free", scope.free),
      names("bound", scope.bound),
      scope.impure ? h("span.xp-names.is-effect", "first impure call", tokens([scope.impure])) : dim("pure"),
      scope.choices && [spacer(), segmented(scope.choices, key, choose)],
    );
  }

  view.follow(
    latestOnly(async () => {
      const key = view.app.state.selection;
      try {
        scope = key && (await view.ask("scope", { key }));
        draw(key);
        mark();
      } catch (error) {
        fill(strip, errorBox(error));
      }
    }),
  );
  listing.addEventListener("xp-drawn", mark);
  draw();
  return strip;
}
