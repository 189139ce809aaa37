// What the kernel is doing for this widget, once it has taken a while, and a way to stop it.

import { dim, fill, h } from "./dom.js";

const SILENCE_MS = 8000; // the kernel reports several times a second, unless it has died

export function progressBar(model, signal) {
  // While the kernel works it reads no messages, so stopping it takes Jupyter's own interrupt.
  const kernel = () => model.widget_manager?.kernel;
  const onclick = () => {
    fill(stop, "Stopping…");
    kernel().interrupt();
  };
  const stop = h("button.xp-button", { onclick });
  const advice = dim("Interrupt the kernel to stop");
  const meter = h("progress", { "aria-label": "Progress" });
  const words = h("span.xp-about");
  const count = dim();
  const bar = h(".xp-progress", { role: "status", hidden: true }, meter, words, count, stop, advice);
  let working = null;
  let timer;

  function hide() {
    working = null;
    if (bar.contains(document.activeElement)) bar.closest(".xp").focus({ preventScroll: true });
    bar.hidden = true;
  }

  function receive({ id, progress }) {
    if (!progress) return id === working && hide();
    const [text, done, total, seconds] = progress;
    if (id !== working) fill(stop, "Stop");
    working = id;
    if (total) meter.value = done / total;
    else meter.removeAttribute("value");
    if (words.textContent !== text) fill(words, text);
    fill(count, total > 0 && `${done} of ${total} · `, `${Math.round(seconds)} s`).ariaHidden = true;
    [bar.hidden, stop.hidden, advice.hidden] = [false, !kernel(), Boolean(kernel())];
    clearTimeout(timer);
    timer = setTimeout(hide, SILENCE_MS);
  }

  model.on("msg:custom", receive);
  signal.addEventListener("abort", () => model.off("msg:custom", receive));
  return bar;
}
