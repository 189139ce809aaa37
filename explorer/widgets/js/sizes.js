// A slider for each size. Under it, a cross marks each value that would break a constraint.

import { dim, fill, h } from "./dom.js";

const LARGEST_SIZE = 2 ** 31 - 1;

/** "for n = [10]": a box for each of `sizes`, which sets it in every panel. */
export function sizeBoxes(app, sizes) {
  return Object.entries(sizes).slice(0, 6).map(([name, value]) => {
    const onchange = ({ target }) => app.set({ sizes: { ...app.state.sizes, [name]: sizeIn(target) } });
    const width = `width: max(50px, ${String(value).length + 2}ch)`;
    const box = h("input.xp-box", { type: "number", min: 0, value, onchange, disabled: app.readonly, style: width, "aria-label": name });
    return h("label.xp-size-box", h("span.xp-token.is-symbol.xp-mono", name), dim("="), box);
  });
}

const sizeIn = (box) => Math.min(Math.max(Math.round(Number(box.value)) || 0, 0), LARGEST_SIZE);

/** Returns the row, and a function that brings it up to date without disturbing a drag. */
export function sizeSlider(app, name, settle) {
  let notches = [];
  const choose = (value) => app.set({ sizes: { ...app.state.sizes, [name]: value } });
  const paint = () => range.style.setProperty("--filled", range.value / range.max);

  const oninput = () => {
    box.value = notches[range.value];
    paint();
    choose(notches[range.value]);
  };
  const typed = () => {
    box.value = sizeIn(box);
    choose(Number(box.value));
    settle();
  };
  const range = h("input.xp-range", { type: "range", min: 0, "aria-label": name, oninput, onchange: settle });
  const box = h("input.xp-box", { type: "number", min: 0, "aria-label": `${name}, exactly`, onchange: typed });
  const marks = h(".xp-marks", { "aria-hidden": "true" });
  const note = h("span.xp-size-note");
  const label = h("span.xp-token.is-symbol.xp-mono", name);
  const row = h(".xp-size", { "data-size": name }, label, h("div", range, marks), box, note);

  function update({ value, notches: values, breaks, follows }) {
    notches = values;
    range.max = notches.length - 1;
    range.disabled = box.disabled = follows !== null || Boolean(app.readonly);
    if (follows !== null || (app.state.sizes[name] ?? value) === value) {
      range.value = notches.indexOf(value);
      range.setAttribute("aria-valuetext", value);
      box.value = value;
    }
    paint();
    fill(marks, notches.map((n, i) => h(breaks[i]?.length ? "i.is-breaking" : "i", { title: n })));
    const letters = [...new Set(breaks.flat())].sort().slice(0, 4);
    fill(note, follows ? dim(follows) : letters.length > 0 && [h("b", "× "), dim(`would break ${letters.join(", ")}`)]);
  }
  return { row, update };
}
