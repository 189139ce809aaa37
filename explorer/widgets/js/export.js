// Files that the user takes away: the whole explorer as a page, and a graph as SVG or DOT.

import { errorBox, h } from "./dom.js";

/** A button that downloads the text that `make` promises. */
export function downloadButton(spec, label, name, make) {
  async function onclick() {
    button.setAttribute("aria-busy", "true");
    try {
      const href = URL.createObjectURL(new Blob([await make()]));
      h("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      if (!error.interrupted) button.closest(".xp")?.querySelector(".xp-body").prepend(errorBox(error));
    }
    button.removeAttribute("aria-busy");
  }
  const button = h(spec, { onclick: () => button.ariaBusy || onclick(), title: `Download ${name}` }, label);
  return button;
}

export const exportButton = (app) =>
  downloadButton("button.xp-button.xp-needs-kernel", "Export HTML", `${app.rail.title}.html`, () => app.ask("page", 0));

/** The picture as it is shown, in a document that carries its own styles. */
export async function standaloneSvg(view, svg) {
  const copy = svg.cloneNode(true);
  const style = document.createElementNS(svg.namespaceURI, "style");
  style.textContent = await view.ask("graph_styles");
  copy.prepend(style);
  copy.classList.add("xp-theme");
  copy.removeAttribute("style");
  return new XMLSerializer().serializeToString(copy);
}
