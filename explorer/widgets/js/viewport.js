// A picture that pans and zooms, by mouse, touchpad and keyboard.
// The wheel belongs to the notebook until the picture has the focus; flow.css sees to that.

import { h } from "./dom.js";

// Any smaller and the labels cannot be read, so the picture pans instead; more readily downwards.
const SMALLEST_FIT = { across: 0.62, down: 0.72 };
const ZOOMS = { least: 0.05, most: 2.5 };
const PAN_KEYS = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] };
const DRAG_PIXELS = 4; // a shorter drag is a click

/** Returns the `canvas`, in which an SVG goes, its `buttons`, `resize(afresh)` and `centreOn(element)`. */
export function viewport(signal) {
  const label = "Graph. Shift and the arrow keys pan; plus, minus and 0 zoom.";
  const canvas = h(".xp-canvas", { tabindex: 0, role: "group", "aria-label": label });
  const picture = () => canvas.querySelector("svg");
  let zoom = null; // until the user chooses one

  function fits() {
    const { width, height } = picture().viewBox.baseVal;
    return [(canvas.offsetWidth - 16) / width, (canvas.offsetHeight - 8) / height];
  }

  function resize(afresh = false) {
    if (afresh) zoom = null;
    if (!picture()) return;
    const { width, height } = picture().viewBox.baseVal;
    const [across, down] = fits();
    const scale = zoom ?? Math.min(1, Math.max(across, SMALLEST_FIT.across), Math.max(down, SMALLEST_FIT.down));
    Object.assign(picture().style, { width: `${width * scale}px`, height: `${height * scale}px` });
  }

  /** What is under `point` stays there. */
  function zoomBy(factor, point) {
    const frame = canvas.getBoundingClientRect();
    const { x, y } = point ?? { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
    const was = picture().getBoundingClientRect();
    zoom = Math.min(Math.max((factor * was.width) / picture().viewBox.baseVal.width, ZOOMS.least), ZOOMS.most);
    resize();
    const now = picture().getBoundingClientRect();
    const grown = now.width / was.width;
    canvas.scrollBy(now.x + (x - was.x) * grown - x, now.y + (y - was.y) * grown - y);
  }

  function centreOn(element) {
    const [outer, inner] = [canvas, element].map((box) => box.getBoundingClientRect());
    canvas.scrollBy(inner.x - outer.x + (inner.width - outer.width) / 2, inner.y - outer.y + (inner.height - outer.height) / 2);
  }

  function showAll() {
    zoom = Math.min(1, ...fits());
    resize();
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

  const observer = new ResizeObserver(() => requestAnimationFrame(() => resize()));
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());

  const button = (sign, name, key) =>
    h("button.xp-button.is-square", { onclick: zoomKeys[key], title: `${name} (${key})`, "aria-label": name }, sign);
  const buttons = [button("−", "Zoom out", "-"), button("+", "Zoom in", "+"), button(h("i.xp-fit"), "Show all", "0")];
  return { canvas, buttons, resize, centreOn };
}
