// One kernel's loops, beside the LLVM IR or the assembly that they became.
// On both sides, the gutter numbers the line of loops.

import { counted, errorBox, fill, h, heading, moreButton, picker, withKey } from "./dom.js";
import { line } from "./listing.js";
import { light } from "./selection.js";

export async function nativePanel(view) {
  const { app } = view;
  const { kind: language, title } = app.rail.stops[view.stop];
  const panel = h(".xp-native");
  let data;

  function page({ lines, total, kernel }, start = 0) {
    const next = start + lines.length;
    const more = async () => page(await view.ask("code", { language, kernel, start: next }), next);
    return [...lines.map((cell) => line(cell, "")), next < total && moreButton(counted(total - next, "more line"), more)];
  }

  async function load() {
    data = await view.ask("code", { language, kernel: app.state.kernel });
    if (!data.kernels.length) return fill(panel, h("p.xp-note", "This program has no kernels, so it has no native code."));
    const place = `kernel ${data.kernels.indexOf(data.kernel) + 1} of ${data.kernels.length}`;
    const kernels = picker("Kernel", data.kernels, data.kernel, (kernel) => app.set({ kernel }));
    const about = `${counted(data.total, "line")} · numbered by the loop line they came from`;
    fill(
      panel,
      h("section", heading("Loops", place, kernels), h(".xp-listing", data.loops.map((cell) => line(cell, "")))),
      h("section.xp-machine", heading(title, about), h(".xp-listing", page(data))),
    );
    light(app);
  }

  /** Bring the selection into view on both sides; without one, the innermost store. */
  function reveal() {
    for (const lit of panel.querySelectorAll(".is-hottest")) lit.classList.remove("is-hottest");
    const selected = panel.querySelector(".xp-line.is-selected");
    if (!selected && !data.hottest) return;
    for (const listing of panel.querySelectorAll(".xp-listing")) {
      const lines = [...listing.querySelectorAll(selected ? ".xp-line.is-selected" : withKey(data.hottest))];
      if (!selected) for (const hot of lines) hot.classList.add("is-hottest");
      const inView = (l) => l.offsetTop >= listing.scrollTop && l.offsetTop < listing.scrollTop + listing.clientHeight - 12;
      if (!lines.length || (selected && lines.some(inView))) continue;
      // LLVM hoists a few instructions far from the rest, so aim at the middle one.
      const target = lines[Math.floor(lines.length / 2)];
      listing.scrollTop = target.offsetTop - listing.clientHeight / 2;
    }
  }

  await load();
  view.follow(reveal);
  view.watch(["kernel"], () => load().then(reveal, (error) => fill(panel, errorBox(error))));
  return panel;
}
