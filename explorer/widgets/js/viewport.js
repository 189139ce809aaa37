// A picture that pans and zooms, by mouse, touchpad and keyboard.
// The wheel belongs to the notebook until the picture has the focus; flow.css sees to that.

import { fill, h } from "./dom.js";

const ZOOMS = { least: 0.05, most: 2.5 };
const PAN_KEYS = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] };
const DRAG_PIXELS = 4; // a shorter drag is a click

/** Returns the `canvas`, its `buttons`, `show(svg, afresh)` and `centreOn(element)`. */
export function viewport() {
  const label = "Graph. Shift and the arrow keys pan; plus, minus and 0 zoom.";
  const canvas = h(".xp-canvas", { tabindex: 0, role: "group", "aria-label": label });
  const picture = () => canvas.querySelector("svg");
  const zoomTo = (zoom) => canvas.style.setProperty("--zoom", `${zoom}px`);

  /** Until the user chooses a zoom, flow.css fits the picture to the canvas. */
  function show(svg, afresh) {
    if (afresh) canvas.style.removeProperty("--zoom");
    if (svg) svg.style.cssText = `--width: ${svg.viewBox.baseVal.width}; --height: ${svg.viewBox.baseVal.height}`;
    fill(canvas, svg);
  }

  /** What is under `point` stays there. */
  function zoomBy(factor, point) {
    const frame = canvas.getBoundingClientRect();
    const { x, y } = point ?? { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
    const was = picture().getBoundingClientRect();
    zoomTo(Math.min(Math.max((factor * was.width) / picture().viewBox.baseVal.width, ZOOMS.least), ZOOMS.most));
    const now = picture().getBoundingClientRect();
    const grown = now.width / was.width;
    canvas.scrollBy(now.x + (x - was.x) * grown - x, now.y + (y - was.y) * grown - y);
  }

  function centreOn(element) {
    const [outer, inner] = [canvas, element].map((box) => box.getBoundingClientRect());
    canvas.scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y + (inner.height - outer.height) / 2);
  }

  function showAll() {
    const { width, height } = picture().viewBox.baseVal;
    zoomTo(Math.min(1, (canvas.offsetWidth - 16) / width, (canvas.offsetHeight - 8) / height));
  }

  // A pinch on a touchpad arrives as the wheel with Ctrl held.
  function onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-Math.max(-25, Math.min(event.deltaY, 25)) / 100), event);
  }

  const zoomKeys = { "+": () => zoomBy(1.25), "=": () => zoomBy(1.25), "-": () => zoomBy(0.8), 0: showAll };
  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.shiftKey && PAN_KEYS[event.key]) canvas.scrollBy(...PAN_KEYS[event.key]);
    else if (zoomKeys[event.key]) zoomKeys[event.key]();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  let grip = null;
  function onMove(event) {
    if (!grip || event.buttons !== 1) return;
    const [dx, dy] = [event.x - grip.x, event.y - grip.y];
    // Capturing the pointer also keeps the click that ends the drag from the node under it.
    if (Math.hypot(dx, dy) > DRAG_PIXELS) canvas.setPointerCapture(event.pointerId);
    if (canvas.hasPointerCapture(event.pointerId)) canvas.scrollTo(grip.left - dx, grip.top - dy);
  }
  canvas.addEventListener("pointerdown", ({ x, y, pointerType }) => {
    grip = pointerType === "touch" ? null : { x, y, left: canvas.scrollLeft, top: canvas.scrollTop };
  });
  canvas.addEventListener("pointerup", () => (grip = null));
  canvas.addEventListener("pointermove", onMove);
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("keydown", onKey);

  const button = (sign, name, key) =>
    h("button.xp-button.is-square", { onclick: zoomKeys[key], title: `${name} (${key})`, "aria-label": name }, sign);
  const buttons = [button("−", "Zoom out", "-"), button("+", "Zoom in", "+"), button(h("i.xp-fit"), "Show all", "0")];
  return { canvas, buttons, show, centreOn };
}
