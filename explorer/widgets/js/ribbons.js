// Bands of colour between neighbouring columns, from each source line's rows on the left to its rows on the right.

const SVG_SPACE = "http://www.w3.org/2000/svg";

/** The extent of what is marked in a column, as far as it is in view. What has scrolled away is pinned to the edge. */
function extentIn(listing, elements) {
  const frame = listing.getBoundingClientRect();
  const boxes = elements.map((element) => element.getBoundingClientRect());
  const seen = boxes.filter((box) => box.bottom > frame.top && box.top < frame.bottom);
  const clamp = (y) => Math.min(Math.max(y, frame.top), frame.bottom);
  if (!seen.length) return boxes.length > 0 && { top: clamp(boxes[0].top), bottom: clamp(boxes[0].top), away: true };
  return { top: clamp(seen[0].top), bottom: clamp(Math.max(...seen.map((box) => box.bottom))) };
}

/** `bands` are [selector, hue, strong]. Returns the element, and a function that draws it afresh. */
export function ribbonsOver(panel, bands) {
  const svg = document.createElementNS(SVG_SPACE, "svg");
  svg.classList.add("xp-ribbons");
  svg.ariaHidden = "true";

  function between(left, right, origin) {
    const [a, b] = [left, right].map((listing) => listing.getBoundingClientRect());
    if (b.left < a.right) return []; // a narrow page has put them in different rows
    const [x1, x2] = [a.right - origin.left, b.left - origin.left];
    return bands().flatMap(([selector, hue, strong]) => {
      const [from, to] = [left, right].map((listing) => extentIn(listing, [...listing.querySelectorAll(selector)]));
      if (!from || !to || (from.away && to.away)) return [];
      const [middle, y] = [(x1 + x2) / 2, (value) => value - origin.top];
      const path = document.createElementNS(SVG_SPACE, "path");
      const curve = (start, end, x) => `C${middle},${y(start)} ${middle},${y(end)} ${x},${y(end)}`;
      path.setAttribute("d", `M${x1},${y(from.top)}${curve(from.top, to.top, x2)}V${y(to.bottom)}${curve(to.bottom, from.bottom, x1)}Z`);
      path.dataset.hue = hue;
      path.classList.toggle("is-focus", strong);
      return [path];
    });
  }

  let frame = 0;
  function draw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => {
      const listings = [...panel.querySelectorAll(".xp-column :is(.xp-listing, .xp-canvas)")];
      const origin = panel.getBoundingClientRect();
      svg.replaceChildren(...listings.slice(1).flatMap((right, i) => between(listings[i], right, origin)));
    });
  }

  panel.addEventListener("scroll", draw, true);
  return { svg, draw };
}
