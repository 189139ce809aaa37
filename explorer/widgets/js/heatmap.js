// A tensor as a heat map: orange above zero, blue below. Pointing at a cell reads out its value.

import { dim, fill, h } from "./dom.js";

const WIDEST_WITH_NUMBERS = 12;

export function heatMap(value, large) {
  const about = value.shape && dim(`${value.shape.join(" × ") || "scalar"}${large ? ` · ${value.dtype}` : ""}`);
  const readout = h("span.xp-readout");
  const caption = h("figcaption.xp-mono", h("b", value.name), about, readout);
  const classes = `figure.xp-heat${large ? ".is-large" : ""}`;
  if (!value.cells) return h(classes, caption, h(".xp-mono", value.text));

  const rows = large ? value.cells : value.cells.slice(0, 5).map((row) => row.slice(0, 10));
  const columns = rows[0].length;
  const numbered = large && columns <= WIDEST_WITH_NUMBERS;
  const cells = rows.map((row, i) =>
    row.map(([text, share], j) => {
      const rank = value.shape.length;
      const index = [...Array(rank).fill(0), i, j].slice(2).join(", ");
      const reading = `${value.name}[${index}] = ${text}`;
      const tone = share === null ? "special" : share < 0 ? "negative" : "positive";
      const label = numbered ? shortened(text) : share === null && (text === "nan" ? "?" : "∞");
      const onpointerenter = () => large && fill(readout, `[${index}] = `, h("b", text));
      return h(`i.is-${tone}`, { style: `--share: ${Math.abs(share)}`, title: reading, onpointerenter }, label);
    }),
  );
  const grid = h(`.xp-cells${numbered ? ".is-numbered" : ""}`, { style: `--columns: ${columns}` }, cells);
  if (!large) return h(classes, caption, grid);

  const notes = [
    value.cropped && `showing the first ${rows.length} × ${columns}`,
    value.not_finite > 0 && `${value.not_finite.toLocaleString("en")} not finite`,
  ];
  const scale = h(".xp-scale", dim(notes.filter(Boolean).join(" · ")), `−${value.scale}`, h("i"), `+${value.scale}`);
  const text = rows.map((row) => row.map(([number]) => number.padStart(11)).join("")).join("\n");
  return h(classes, caption, grid, scale, !numbered && h("details.xp-values", h("summary", "Values"), h("pre", text)));
}

/** At most six characters or so, to fit a cell. */
function shortened(text) {
  const number = Number(text);
  if (text.length <= 5 || Number.isNaN(number)) return text;
  const size = Math.abs(number);
  if (size < 0.001 || size >= 1e5) return number.toExponential(0);
  return size < 1 ? number.toFixed(3) : size < 100 ? number.toPrecision(3) : number.toFixed(0);
}
