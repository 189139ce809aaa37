// A long list of which only the part in view is on the page. The rest is empty blocks of the right height.

import { latestOnly } from "./app.js";
import { dim, errorBox, fill, h } from "./dom.js";

const WINDOW_BLOCK = 50; // items
const WINDOW_MARGIN = "500px";
const ITEM_PIXELS = 20; // a guess, until a block has been drawn

/**
 * `count` items that scroll in `box`. `draw(start, end)` gives the elements of some, or promises them.
 * `drawn` is called whenever some have come onto the page. A short list is drawn whole, and stays.
 * Returns the list's `element`, `show(index)`, which promises that an item is drawn, and `end()`.
 */
export function windowed(box, count, draw, drawn = () => {}) {
  const isShort = count <= 2 * WINDOW_BLOCK;
  const size = isShort ? 2 * WINDOW_BLOCK : WINDOW_BLOCK;
  const blocks = Array.from({ length: Math.ceil(count / size) }, (_, n) =>
    h(".xp-block", { style: `height: ${ITEM_PIXELS * Math.min(size, count - n * size)}px` }),
  );
  const near = new Set();
  const filled = new Map(); // from a block to the promise of its drawing

  async function paint(block) {
    const start = blocks.indexOf(block) * size;
    try {
      fill(block, await draw(start, Math.min(start + size, count))).style.height = "";
    } catch (error) {
      fill(block, error.absent ? h(".xp-absent", dim("These lines were left out of the saved page.")) : errorBox(error));
      if (isShort) block.style.height = "";
    }
    drawn();
  }

  function ensure(block) {
    if (!filled.has(block)) filled.set(block, paint(block));
    return filled.get(block);
  }

  // One block at a time, so that dragging the scroll bar does not ask for all that it passes.
  const catchUp = latestOnly(async () => {
    for (const block of near) await ensure(block);
    for (const block of filled.keys()) {
      if (near.has(block) || !block.firstChild || !block.offsetHeight || !isFar(block)) continue;
      block.style.height = `${block.getBoundingClientRect().height}px`;
      fill(block);
      filled.delete(block);
    }
  });

  /** The observer reports a frame late, so a block that was just scrolled to is not yet `near`. */
  function isFar(block) {
    const [outer, inner] = [box, block].map((element) => element.getBoundingClientRect());
    return inner.bottom < outer.top || inner.top > outer.bottom;
  }

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
      catchUp();
    },
    { root: box, rootMargin: WINDOW_MARGIN },
  );
  if (!isShort) for (const block of blocks) observer.observe(block);

  return {
    element: h(".xp-window", blocks),
    show: async (index) => count > 0 && ensure(blocks[Math.floor(index / size)]),
    end: () => observer.disconnect(),
  };
}
