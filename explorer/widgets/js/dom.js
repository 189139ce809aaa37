// Building elements. Strings always become text nodes, so a user's text can never be markup.

/** h("button.xp-a.is-b", {onclick, title, "data-key": key}, ...children); attributes are optional. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const name in attributes) {
    const value = attributes[name];
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return append(element, children);
}

function append(element, children) {
  for (const child of children) {
    if (Array.isArray(child)) append(element, child);
    else if (child != null && child !== false) element.append(child);
  }
  return element;
}

/** Replace an element's children. Arrays are flattened; null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return element;
}

export const spacer = () => h("span.xp-spacer");
export const dim = (...children) => h("span.xp-dim", ...children);
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const errorBox = (error) => h("pre.xp-error", { role: "alert" }, error.message ?? error);
export const withKey = (key) => `[data-key="${CSS.escape(key)}"]`;

/** The title line of a panel. */
export const heading = (title, about, ...controls) =>
  h(".xp-heading", h("b", title), h("span.xp-dim.xp-about", about), controls);

/** A row of buttons, of which one is pressed. `choices` maps labels to values. */
export function segmented(choices, current, choose) {
  const buttons = Object.entries(choices).map(([label, value]) => {
    const onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      choose(value);
    };
    const button = h("button", { "aria-pressed": String(value === current), onclick }, label);
    return button;
  });
  return h(".xp-segmented", { role: "group" }, buttons);
}

/** A drop-down list; nothing, if there is no choice to make. */
export function picker(label, names, current, choose) {
  if (names.length < 2) return null;
  const options = names.map((name) => h("option", { selected: name === current }, name));
  return h("select.xp-picker", { "aria-label": label, onchange: (e) => choose(e.target.value) }, options);
}

/** A button that fetches the rest of a list, and then gives way to it. */
export function moreButton(label, load) {
  const onclick = async () => {
    button.disabled = true;
    const items = await load().catch((error) => [errorBox(error)]);
    button.replaceWith(...items.flat().filter(Boolean));
  };
  const button = h("button.xp-more", { onclick }, label);
  return button;
}

/** Scroll `box` until `element` shows. Unlike scrollIntoView, this leaves the notebook still. */
export function scrollWithin(box, element, margin = 28) {
  const outer = box.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const shift = (low, high) => Math.min(low - margin, Math.max(high + margin, 0));
  const outside = (low, high) => (low < 0 || high > 0 ? shift(low, high) : 0);
  box.scrollTop += outside(inner.top - outer.top, inner.bottom - outer.bottom);
  box.scrollLeft += outside(inner.left - outer.left, inner.right - outer.right);
}
