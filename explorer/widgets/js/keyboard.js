// Keys work while the focus is inside the explorer. Escape hands them back to the notebook.

import { runCurrent } from "./run.js";
import { selectNeighbour } from "./selection.js";
import { currentTab, offeredTabs } from "./tabs.js";

export function installKeyboard(app) {
  const { root } = app;
  const goTo = (step) => step >= 0 && step < app.rail.stops.length && app.set({ step });
  const nextTab = () => {
    const tabs = offeredTabs(app);
    app.set({ tab: tabs[(tabs.indexOf(currentTab(app)) + 1) % tabs.length].id });
  };
  const actions = {
    ArrowUp: () => selectNeighbour(app, -1),
    ArrowDown: () => selectNeighbour(app, 1),
    Backspace: () => app.set({ selection: null }),
    t: () => app.set({ types: !app.state.types }),
    ...(app.rail && {
      ArrowLeft: () => goTo(app.state.step - 1),
      ArrowRight: () => goTo(app.state.step + 1),
      Home: () => goTo(0),
      End: () => goTo(app.rail.stops.length - 1),
      r: () => runCurrent(app),
      v: nextTab,
    }),
  };

  // Without this attribute JupyterLab takes the keys too, and a stray `b` inserts a cell.
  root.setAttribute("data-lm-suppress-shortcuts", "true");
  root.tabIndex = 0;
  root.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      event.target.blur();
      root.closest(".jp-Cell")?.focus({ preventScroll: true });
    } else if (event.ctrlKey || event.metaKey || event.altKey) {
      return;
    } else if (event.target.matches("input, select") || !Object.hasOwn(actions, event.key)) {
      return event.stopPropagation(); // the notebook would cancel a slider's arrow keys
    } else {
      actions[event.key]();
    }
    event.preventDefault();
    event.stopPropagation();
  });

  // Redrawing a panel may remove the focused button, and the keys would then go to the notebook.
  let focused = null;
  root.addEventListener("focusin", (event) => (focused = event.target));
  const observer = new MutationObserver(() => {
    if (focused && !focused.isConnected && document.activeElement === document.body) root.focus({ preventScroll: true });
  });
  observer.observe(root, { childList: true, subtree: true });
  app.signal.addEventListener("abort", () => observer.disconnect());
}
