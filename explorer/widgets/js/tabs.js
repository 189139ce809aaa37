// The tabs of a step, and the panes that display alone. To add one, add it here.
//
// `render(view)` promises an element; app.js says what a view offers. `offered(stop)` is given a
// stop of the rail, as views/rail.py describes it.

import { decisionsPanel } from "./decisions.js";
import { diffPanel } from "./diff.js";
import { h } from "./dom.js";
import { graphPanel } from "./graph.js";
import { llvmPassesPanel } from "./llvm.js";
import { memoryPanel } from "./memory.js";
import { nativePanel } from "./native.js";
import { playerPanel } from "./player.js";
import { printedPanel } from "./printed.js";
import { remarksPanel } from "./remarks.js";
import { runPanel } from "./run.js";
import { scopeStrip } from "./scope.js";
import { shapesPanel } from "./shapes.js";
import { threadsPanel } from "./threads.js";

async function changesTab(view, withGraph = true) {
  const [diff, remarks, graph] = await Promise.all([diffPanel(view), remarksPanel(view), withGraph && graphPanel(view)]);
  const [isLoops, lacksGraph] = [diff.matches(".is-loops"), graph && graph.matches(".is-empty")];
  if (!isLoops && !lacksGraph) diff.append(scopeStrip(view, diff));
  const classes = [diff.matches(".is-single") && "is-single", isLoops && "is-loops", remarks && "has-remarks", graph && !lacksGraph && "has-graph"];
  return h([".xp-changes", ...classes.filter(Boolean)].join("."), diff, remarks, graph);
}

/** The step that plans memory has a chart above, in place of the graph. */
async function stepTab(view) {
  if (!view.app.rail.stops[view.stop].plans_memory) return changesTab(view);
  return h("div", await Promise.all([memoryPanel(view), changesTab(view, false)]));
}

async function runTab(view) {
  const run = runPanel(view);
  return h(".xp-halves", await shapesPanel(view, run.again), run.panel);
}

const TABS = [
  { id: "changes", label: "Changes", offered: (stop) => stop.level !== "native", render: stepTab },
  { id: "code", label: "Codegen", offered: (stop) => stop.level === "native", render: nativePanel },
  { id: "llvm", label: "LLVM's passes", offered: (stop, app) => stop.level === "native" && !app.readonly, render: llvmPassesPanel },
  { id: "decisions", label: "Decisions", offered: (stop) => stop.playable, render: decisionsPanel },
  { id: "loops", label: "Loops", offered: (stop) => stop.kernels, render: playerPanel },
  { id: "threads", label: "Threads", offered: (stop) => stop.threads, render: threadsPanel },
  { id: "run", label: "Shapes & run", offered: () => true, render: runTab },
];

export const PANES = {
  diff: (view) => (view.app.rail?.stops[view.stop].readable === false ? printedPanel(view) : changesTab(view, false)),
  graph: graphPanel,
  shapes: shapesPanel,
  run: async (view) => runPanel(view).panel,
  loops: playerPanel,
  threads: threadsPanel,
  memory: memoryPanel,
  code: nativePanel,
};

/** The only tab of a stop whose program we cannot read. */
const TEXT_TAB = { id: "changes", label: "Changes", render: printedPanel };

export function offeredTabs(app) {
  const stop = app.rail.stops[app.state.step];
  return stop.readable === false ? [TEXT_TAB] : TABS.filter((tab) => tab.offered(stop, app));
}

export function currentTab(app) {
  const tabs = offeredTabs(app);
  return tabs.find((tab) => tab.id === app.state.tab) ?? tabs[0];
}
