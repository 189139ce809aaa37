// The entry point of a saved page. It stands in for Jupyter, and for the kernel with the answers that page.py packed.

import { requestKey } from "./client.js";
import { dim, h, segmented } from "./dom.js";
import { render } from "./main.js";

const NOT_SAVED = { error: "This was not saved with the page. It needs the notebook, with a running kernel.", absent: true };

/** Undoes `as_differences`, in packing.py. */
function fromDifferences(moments) {
  const plus = (change, was) => (Array.isArray(change) ? change.map((part, i) => plus(part, was?.[i])) : change + (was ?? 0));
  const last = [];
  return moments.map(([statement, ...rest]) => [statement, ...(last[statement] = plus(rest, last[statement]))]);
}

function savedModel({ step, setup, requests, parts }) {
  const state = { step, selection: null, _setup: setup };
  const answers = new Map(requests.map(([op, stop, args, reply]) => [requestKey(op, stop, args), reply]));
  const unpack = (part) => JSON.parse(parts[part], (_, value) => (value?.["\0"] === undefined ? value : unpack(value["\0"])));
  const listeners = new Set();
  return {
    get: (name) => state[name],
    set: (name, value) => (state[name] = value),
    save_changes() {},
    on: (event, listener) => event === "msg:custom" && listeners.add(listener),
    off: (event, listener) => listeners.delete(listener),
    send({ id, op, stop, arguments: args }) {
      const part = answers.get(requestKey(op, stop, args));
      const reply = part === undefined ? NOT_SAVED : unpack(part);
      if (op === "loops" && reply.result?.moments) reply.result.moments = fromDifferences(reply.result.moments);
      for (const listener of listeners) listener({ id, ...reply });
    },
  };
}

function themeSwitch() {
  const choose = (isLight) => (document.body.dataset.jpThemeLight = isLight);
  const isLight = !matchMedia("(prefers-color-scheme: dark)").matches;
  choose(isLight);
  return segmented({ Light: true, Dark: false }, isLight, choose);
}

function omissions({ left_out, setup }) {
  const item = ({ part, stop }) => h("li", part, dim(stop ? `, from ${setup.rail.stops[stop].label} on` : ""));
  return h(".xp-left-out", h("b", "This program is large, so the page leaves out some of:"), h("ul", left_out.map(item)));
}

/** In a frame, the page is just the widget, and tells its parent how tall it is. */
function fitIntoFrame() {
  document.body.classList.add("xp-framed");
  new ResizeObserver(() => parent.postMessage({ explorerHeight: document.body.offsetHeight }, "*")).observe(document.body);
}

addEventListener("xp-unpacked", ({ detail: contents }) => {
  const el = h("main");
  const about = dim("A saved explorer. Editing, other sizes and inputs, and LLVM's own passes need the notebook.");
  document.head.append(h("style", contents.styles));
  document.body.append(h(".xp-page.xp-theme", h("header", about, themeSwitch()), el, contents.left_out.length > 0 && omissions(contents)));
  render({ model: savedModel(contents), el });
  if (parent === window) el.querySelector(".xp").focus({ preventScroll: true });
  else fitIntoFrame();
});
