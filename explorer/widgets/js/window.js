// A list that is drawn in blocks, those in view first. The others are empty, and of about the right height.

import { latestOnly } from "./app.js";
import { dim, errorBox, fill, h } from "./dom.js";

const LONG_BLOCK = 50; // items
const SHORT_BLOCK = 5;
const WINDOW_MARGIN = "500px";
const ITEM_PIXELS = 20; // the least that an item takes

export const isShortList = (count) => count <= 2 * LONG_BLOCK;

/**
 * `count` items that scroll in `box`. `draw(start, end)` gives the elements of some, or promises them.
 * `drawn` is called whenever some have come onto the page. A long list keeps only what is near the view.
 * A short one keeps all that it has drawn, and never starts a block at an item that `isJoined` to the last.
 */
export function windowed(box, count, draw, drawn = () => {}, isJoined = () => false) {
  const isShort = isShortList(count);
  const starts = blockStarts(count, (index, size) => (isShort ? size >= SHORT_BLOCK && !isJoined(index) : size >= LONG_BLOCK));
  const endOf = (n) => starts[n + 1] ?? count;
  const blocks = starts.map((start, n) => h(".xp-block", { style: `height: ${ITEM_PIXELS * (endOf(n) - start)}px` }));
  const near = new Set();
  const filled = new Map(); // from a block to the promise of its drawing

  async function paint(block) {
    const n = blocks.indexOf(block);
    try {
      fill(block, await draw(starts[n], endOf(n))).style.height = "";
    } catch (error) {
      fill(block, error.absent ? h(".xp-absent", dim("These lines were left out of the saved page.")) : errorBox(error));
      if (isShort) block.style.height = "";
    }
  }

  async function ensure(...wanted) {
    const fresh = wanted.filter((block) => !filled.has(block));
    for (const block of fresh) filled.set(block, paint(block));
    await Promise.all(wanted.map((block) => filled.get(block)));
    if (fresh.length) drawn();
    return fresh.length > 0;
  }

  // One block at a time, so that dragging the scroll bar does not ask for all that it passes.
  const catchUp = latestOnly(async () => {
    for (const block of near) await ensure(block);
    for (const block of isShort ? [] : filled.keys()) {
      // The observer reports a frame late, so a block that was just scrolled to is not yet `near`.
      if (near.has(block) || !block.firstChild || !block.offsetHeight || isInView(block)) continue;
      block.style.height = `${block.getBoundingClientRect().height}px`;
      fill(block);
      filled.delete(block);
    }
  });

  function isInView(block) {
    const [outer, inner] = [box, block].map((element) => element.getBoundingClientRect());
    return inner.bottom > outer.top && inner.top < outer.bottom;
  }

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
      catchUp();
    },
    { root: box, rootMargin: isShort ? "0px" : WINDOW_MARGIN },
  );
  for (const block of blocks) observer.observe(block);

  const empty = () => blocks.filter((block) => !filled.has(block));
  return {
    element: h(".xp-window", blocks),
    // Each of these four promises whether it had anything to draw.
    show: async (index) => count > 0 && ensure(blocks[starts.findLastIndex((start) => start <= index)]),
    /** Draw what is in view, without waiting a frame for the observer. */
    showView: () => ensure(...empty().filter(isInView)),
    /** Draw one more block of a short list. */
    showMore: async () => isShort && ensure(...empty().slice(0, 1)),
    /** Draw all of a short list. */
    showAll: async () => isShort && ensure(...empty()),
    end: () => observer.disconnect(),
  };
}

function blockStarts(count, isFull) {
  const starts = [];
  for (let index = 0; index < count; index++) if (!index || isFull(index, index - starts.at(-1))) starts.push(index);
  return starts;
}
