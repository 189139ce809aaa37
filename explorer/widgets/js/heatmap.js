// A tensor as a heat map: orange above zero, blue below. NaN and the infinities are signs on ink.

import { counted, dim, fill, h } from "./dom.js";

const WIDEST_WITH_NUMBERS = 10;
const SPECIAL_SIGNS = { nan: "?", inf: "∞", "-inf": "∞" };
const CURSOR_MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Home: [0, -Infinity], End: [0, Infinity] };

const shapeWords = (value) => value.shape && (value.shape.join(" × ") || "scalar");
const numberIn = (text) => ({ True: 1, False: 0 })[text] ?? Number(text);

/** A button that shows the whole tensor roughly. */
export function smallHeatMap(value, onclick) {
  const odd = [value.nans > 0 && "NaN", value.infinities > 0 && "∞"].filter(Boolean).join(" ");
  const caption = h("span.xp-caption.xp-mono", h("b", value.name), dim(shapeWords(value), value.role === "result" && " · result"), odd && h("b.xp-bad", odd));
  const picture = value.cells ? cellsOf(value, false) : h("span.xp-plain.xp-mono", value.text);
  const label = [value.name, shapeWords(value), odd].filter(Boolean).join(", ");
  return h("button.xp-heat", { "data-key": value.key, "data-value": value.index, "aria-label": label, onclick }, caption, picture);
}

/** `look({plane, zoom})` asks for another part of the tensor. `cursor` is the cell to start at. */
export function largeHeatMap(value, look, cursor) {
  const readout = h("span.xp-readout", { "aria-live": "polite" });
  const about = value.shape && dim(`${shapeWords(value)} · ${value.dtype ?? "constant"}`);
  const caption = h("figcaption.xp-caption.xp-mono", h("b", value.name), about, readout);
  if (!value.cells) return h("figure.xp-heat.is-large", caption, h(".xp-plain.xp-mono", value.text));

  const [rows, columns] = [value.cells.length, value.cells[0].length];
  const numbered = columns <= WIDEST_WITH_NUMBERS && rows <= 12;
  const grid = cellsOf(value, numbered);
  let [row, column] = [0, 0];

  function point(i, j) {
    [row, column] = [Math.min(Math.max(i, 0), rows - 1), Math.min(Math.max(j, 0), columns - 1)];
    grid.querySelector(".is-pointed")?.classList.remove("is-pointed");
    grid.children[row * columns + column].classList.add("is-pointed");
    const origin = value.origins?.[row * columns + column];
    fill(readout, `${elementName(value, row, column)} = `, h("b", value.cells[row][column]), origin && dim(` from ${origin}`));
    markOrigin(origin);
  }

  function markOrigin(origin) {
    const gallery = grid.closest(".xp-result")?.querySelector(".xp-gallery");
    gallery?.querySelector(".is-origin")?.classList.remove("is-origin");
    if (origin) gallery?.querySelector(`[title^="${CSS.escape(`${origin} =`)}"]`)?.classList.add("is-origin");
  }
  const zoom = () => look?.({ plane: value.plane, zoom: value.corner ? null : placeOf(value, row, column) });
  const canZoom = look && (value.block || value.corner);

  grid.addEventListener("pointerover", ({ target }) => {
    const at = [...grid.children].indexOf(target);
    if (at >= 0) point(Math.floor(at / columns), at % columns);
  });
  grid.addEventListener("focus", () => point(row, column));
  grid.addEventListener("click", () => value.block && canZoom && zoom());
  grid.addEventListener("keydown", (event) => {
    const turn = value.plane.length && look && { PageUp: -1, PageDown: 1 }[event.key];
    if (CURSOR_MOVES[event.key]) {
      const [i, j] = [row + CURSOR_MOVES[event.key][0], column + CURSOR_MOVES[event.key][1]];
      const beyond = value.corner && Number.isFinite(j) && (i < 0 || j < 0 || i >= rows || j >= columns);
      if (beyond) look({ plane: value.plane, zoom: [value.corner[0] + i, value.corner[1] + j] });
      else point(i, j);
    } else if (turn) look({ plane: value.plane.with(-1, value.plane.at(-1) + turn), zoom: value.corner && placeOf(value, row, column) });
    else if (event.key === "Enter" && canZoom) zoom();
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  grid.classList.toggle("is-reduced", Boolean(value.block && look));
  Object.assign(grid, { tabIndex: 0, role: "application", ariaLabel: `The elements of ${value.name}. The arrow keys read them.` });
  if (cursor && value.corner) point(cursor[0] - value.corner[0], cursor[1] - value.corner[1]);

  const [top, left] = value.corner ?? [];
  const extent = value.block
    ? `each cell is the largest of ${value.block.filter((n) => n > 1).join(" × ")}`
    : value.corner && `${value.shape.length > 1 ? `rows ${top}–${top + rows - 1}, ` : ""}columns ${left}–${left + columns - 1}`;
  const zoomer = canZoom && h("button.xp-link", { onclick: zoom }, value.corner ? "show all" : "zoom in");
  const oddOnes = (count, sign, words) => count > 0 && h("span.xp-odd", h("i.is-special", sign), words);
  const limit = Number(value.scale.toPrecision(3)).toString().replace("e+", "e");
  const scale = h(
    ".xp-scale",
    h("span.xp-extent", extent, zoomer),
    oddOnes(value.nans, "?", counted(value.nans, "NaN")),
    oddOnes(value.infinities, "∞", `${value.infinities.toLocaleString("en")} infinite`),
    h("span.xp-ramp", `−${limit}`, h("i"), `+${limit}`),
  );
  return h("figure.xp-heat.is-large", caption, value.plane.length > 0 && slicePicker(value, look), grid, scale);
}

/** `[2, 0, :, :]`, with a box for each leading axis. */
function slicePicker(value, look) {
  const boxes = value.plane.map((at, axis) => {
    const last = value.shape[axis] - 1;
    const onchange = ({ target }) => look({ plane: value.plane.with(axis, Math.round(Number(target.value)) || 0) });
    const box = h("input.xp-box", { type: "number", min: 0, max: last, value: at, disabled: !look || !last, "aria-label": `slice along axis ${axis}`, onchange });
    return [box, dim(`of ${last + 1},`)];
  });
  return h(".xp-slices", dim("slice"), h("span.xp-mono", "["), boxes, h("span.xp-mono", ":, :]"));
}

function cellsOf(value, numbered) {
  const cells = value.cells.map((row, i) =>
    row.map((text, j) => {
      const share = numberIn(text) / (value.scale || 1);
      const title = `${elementName(value, i, j)} = ${text}`;
      if (text in SPECIAL_SIGNS) return h(`i.is-special${text === "-inf" ? ".is-negative" : ""}`, { title }, numbered ? text : SPECIAL_SIGNS[text]);
      const classes = `i${share < 0 ? ".is-negative" : ""}${Math.abs(share) > 0.62 ? ".is-strong" : ""}`;
      return h(classes, { style: `--share: ${Math.abs(share).toFixed(3)}`, title }, numbered && shortened(text));
    }),
  );
  return h(`span.xp-cells${numbered ? ".is-numbered" : ""}`, { style: `--columns: ${value.cells[0].length}; --rows: ${cells.length}` }, cells);
}

const placeOf = (value, i, j) => value.places?.[i][j] ?? [i + (value.corner?.[0] ?? 0), j + (value.corner?.[1] ?? 0)];

function elementName(value, i, j) {
  const index = [...value.plane, ...placeOf(value, i, j)];
  return value.shape.length ? `${value.name}[${index.slice(-value.shape.length).join(", ")}]` : value.name;
}

/** At most six characters or so, to fit a cell. */
function shortened(text) {
  const number = Number(text);
  if (text.length <= 5 || Number.isNaN(number)) return text;
  const size = Math.abs(number);
  if (size < 0.001 || size >= 1e5) return number.toExponential(0);
  return size < 1 ? number.toFixed(3) : size < 100 ? number.toPrecision(3) : number.toFixed(0);
}
