// One buffer as a grid of cells. Rows and columns that the recording never touches may be left out.

import { dim, fill, h } from "./dom.js";
import { CELL_STATES, indexOfCell } from "./tape.js";

const BREAK = 9; // pixels that stand for what is left out

/** How many of its rows and columns show at once. If that is not all, the picture follows the run. */
const windowOf = ({ rows, columns }) => [rows.length > 32 ? 20 : rows.length, columns.length > 40 ? 32 : columns.length];

/** The side of a cell, in pixels, such that the buffers fit `width` in a row or two. */
export function cellSize(buffers, width) {
  const across = buffers.map((buffer) => windowOf(buffer)[1]);
  const down = Math.max(1, ...buffers.map((buffer) => windowOf(buffer)[0]));
  const margins = buffers.map(({ shape }) => (shape.length > 2 || shape.some((size) => size > 32) ? 62 : 20)); // for labels
  const inOneRow = (width - margins.reduce((a, b) => a + b, 0)) / across.reduce((a, b) => a + b, 1);
  return Math.floor(Math.max(Math.min(Math.max(inOneRow, across.length > 6 ? 7 : 8), 300 / down, (width - 80) / Math.max(1, ...across), 18), 6));
}

/** Returns the figure, and a function that colours it. `seek` is given a cell that was clicked. */
export function bufferPicture(buffer, size, seek) {
  const { shape } = buffer;
  const width = shape.at(-1) ?? 1;
  const height = shape.slice(0, -1).reduce((a, b) => a * b, 1);
  const grid = h(".xp-grid", { style: `--cell: ${size}px`, onclick: ({ target }) => target.dataset.cell && seek(Number(target.dataset.cell)) });
  const outline = h("span.xp-tile-outline");
  const about = [buffer.formula, buffer.births && "scratch"].filter(Boolean).join(" · ");
  const figure = h("figure.xp-buffer", { "data-buffer": buffer.name }, h("figcaption", h("b", buffer.name), dim(about)), grid);
  const [tall, wide] = windowOf(buffer);
  let corner, cells;

  /** Where each row or column goes, and those that follow a gap or begin a slice. */
  function place(indices, total, slice) {
    let at = 0;
    const places = indices.map((index, i) => {
      const gap = index !== (indices[i - 1] ?? -1) + 1;
      const starts = i === 0 || gap || index % slice === 0;
      at += i === 0 ? 0 : size + (gap ? BREAK : starts ? 3 : 0);
      return { index, at, starts, gap: gap && i > 0 };
    });
    return { places, end: indices.length ? at + size : 0, more: indices.at(-1) < total - 1, partial: indices.length < total };
  }

  function build([top, left]) {
    const rows = place(buffer.rows.slice(top, top + tall), height, shape.length > 2 ? shape.at(-2) : Infinity);
    const columns = place(buffer.columns.slice(left, left + wide), width, Infinity);
    const at = (x, y) => `left: ${x}px; top: ${y}px`;
    cells = new Map();
    for (const row of rows.places) {
      for (const column of columns.places) {
        const cell = row.index * width + column.index;
        const title = `${buffer.name}[${indexOfCell(cell, shape).join(", ")}]`;
        cells.set(cell, { x: column.at, y: row.at, element: h("i", { style: at(column.at, row.at), title, "data-cell": cell }) });
      }
    }
    const rowLabels = labelled(rows, shape.length > 2, 11, () => 1).map(({ index, at: y }) => [indexOfCell(index, shape.slice(0, -1)).join(","), y]);
    const columnLabels = labelled(columns, false, 6, (index) => String(index).length + 1);
    const longest = rowLabels.length ? indexOfCell(buffer.rows.at(-1), shape.slice(0, -1)).join(",") : "";
    const margin = Math.max(0, ...rowLabels.map(([text]) => Math.max(text.length, longest.length) * 5.5 + 5));
    Object.assign(grid.style, {
      width: `${columns.end}px`,
      height: `${rows.end}px`,
      margin: `12px ${wide < width ? 14 : 0}px ${tall < height ? 12 : 0}px ${margin}px`,
    });
    fill(
      grid,
      [...cells.values()].map(({ element }) => element),
      rowLabels.map(([text, y]) => h("span.xp-row-label", { style: `top: ${y}px` }, text)),
      columnLabels.map(({ index, at: x }) => h("span.xp-column-label", { style: `left: ${x}px` }, index)),
      columns.places.filter(({ gap }) => gap).map(({ at: x }) => h("span.xp-break.is-across", { style: `left: ${x - 6}px` })),
      rows.places.filter(({ gap }) => gap).map(({ at: y }) => h("span.xp-break.is-down", { style: `top: ${y - 6}px` })),
      columns.more && h("span.xp-beyond", { style: at(columns.end + 2, rows.end / 2 - 7) }, "…"),
      rows.more && h("span.xp-beyond", { style: at(columns.end / 2 - 6, rows.end - 4) }, "…"),
      outline,
    );
  }

  /** `focus` holds the cells to bring into view; the last matters most. */
  function paint(states, tile, focus) {
    let [top, left] = corner ?? [0, 0];
    const reach = (from, at, length) => Math.min(at, Math.max(from, at + 1 - length));
    for (const cell of focus) {
      top = reach(top, buffer.rows.indexOf(Math.floor(cell / width)), tall);
      left = reach(left, buffer.columns.indexOf(cell % width), wide);
    }
    if (String([top, left]) !== String(corner)) build((corner = [top, left]));
    for (const [cell, { element }] of cells) {
      const name = `is-${CELL_STATES[states.get(cell) ?? 0]}`;
      if (element.className !== name) element.className = name;
    }
    const inside = [...tile].map((cell) => cells.get(cell)).filter(Boolean);
    const [xs, ys] = [inside.map(({ x }) => x), inside.map(({ y }) => y)];
    const [x, y] = [Math.min(...xs), Math.min(...ys)];
    outline.hidden = !inside.length;
    outline.style.cssText = `left: ${x - 2}px; top: ${y - 2}px; width: ${Math.max(...xs) - x + size + 3}px; height: ${Math.max(...ys) - y + size + 3}px`;
  }
  return { figure, paint };
}

/** The starts of runs that have room for a number, which takes `unit` pixels times its `length`. */
function labelled({ places, partial }, always, unit, length) {
  let free = 0;
  const fits = ({ index, at }) => at >= free && (free = at + unit * length(index));
  return partial || always ? places.filter((place) => place.starts && fits(place)) : [];
}
