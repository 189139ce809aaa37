// One kernel at every level, side by side: the user's source, the loops, LLVM IR and assembly.

import { latestOnly } from "./app.js";
import { columnOf, loopRows, machineRow, machineRows, sourceNotes, sourceRows } from "./columns.js";
import { counted, dim, errorBox, fill, h, heading, picker, segmented } from "./dom.js";
import { graphPanel } from "./graph.js";
import { relativesAt, traceKey } from "./lineage.js";
import { ribbonsOver } from "./ribbons.js";
import { hueOf, light } from "./selection.js";
import { arithmeticRank, glossOf, mnemonicOf } from "./syntax.js";
import { lineNumbers, stepLink } from "./trail.js";

const MOST_RIBBONS = 24;

/** The chosen kernel's code for the chosen processor. A saved page has only the calls that are listed first. */
export async function askForCode(app, call) {
  const { kernel, machine } = app.state;
  // The loop player may have chosen a kernel that is gone by now. A live kernel knows to pick another.
  const another = (error) => (error.absent && kernel && !machine ? app.ask("code", 0) : Promise.reject(error));
  const data = await app.ask("code", 0, { kernel, machine }).catch(another);
  const lacksCall = call && !app.readonly && data.callers > data.calls?.length && !data.calls.some(({ key }) => key === call);
  return lacksCall ? app.ask("code", 0, { kernel, machine, call }) : data;
}

/** The choice of kernel and of processor. */
export function codeBar(app, data, ...rest) {
  const options = data.machines.map(([value, label]) => h("option", { value: value ?? "", selected: value === (app.state.machine ?? null) }, label));
  const onchange = (event) => app.set({ machine: event.target.value || null });
  return h(
    ".xp-code-bar",
    h("label", dim("Kernel"), picker("Kernel", data.kernels, data.kernel, (kernel) => app.set({ kernel })) ?? h("b.xp-mono", data.kernel)),
    data.kernels.length > 1 && dim(`${data.kernels.indexOf(data.kernel) + 1} of ${data.kernels.length}`),
    h("label", dim("for"), h("select.xp-picker", { "aria-label": "Processor", onchange }, options)),
    h("span.xp-dim.xp-schedule", data.schedule, app.state.machine && "; shown, not run"),
    rest,
  );
}

/** Redraw `panel`, and give the focus back to the control of the same name. */
export function refill(panel, ...children) {
  const name = panel.contains(document.activeElement) && document.activeElement.getAttribute("aria-label");
  fill(panel, ...children);
  if (name) panel.querySelector(`[aria-label="${CSS.escape(name)}"]`)?.focus({ preventScroll: true });
}

export async function nativePanel(view) {
  const { app } = view;
  const withAssembly = app.rail?.stops[view.stop]?.kind !== "llvm";
  const panel = h(".xp-follow");
  const grid = h(`.xp-levels${withAssembly ? ".has-assembly" : ""}`);
  let data, call, source, page, used, bands = [];
  const ribbons = ribbonsOver(grid, () => bands);
  const all = (selector) => [...grid.querySelectorAll(selector)];

  const isShown = (key) => data.statements.some((statement) => traceKey(statement.key) === traceKey(key));

  async function load() {
    const { thread } = app.state;
    const isHere = data && (thread?.code?.kernel === data.kernel || (thread && isShown(app.picked.key)));
    // A selection chooses the kernel once. After that the user's choice stands, at other stops too.
    if (thread !== app.steeredBy && thread?.code && !isHere) app.state.kernel = thread.code.kernel;
    app.steeredBy = thread;
    const wanted = thread?.code?.call ?? call?.key;
    const fresh = await askForCode(app, wanted);
    if (!fresh.kernels.length) return fill(panel, h("p.xp-note", "This program has no kernels, so it has no native code."));
    const chosen = fresh.calls.find(({ key }) => key === wanted) ?? fresh.calls[0];
    const { first, page: size } = await app.ask("source", 0);
    const line = thread?.code?.call === chosen.key ? thread.lines[0] : chosen.lines[fresh.hottest ?? 0][0];
    const at = Math.floor(((line ?? first) - first) / size);
    if (fresh === data && chosen === call && at === page) return;
    [data, call, page, source] = [fresh, chosen, at, await app.ask("source", 0, at ? { page: at } : {})];
    await draw();
  }

  async function draw() {
    const { unfolded, types } = app.state;
    used = new Set(call.lines.slice(1).flat());
    const rowOf = (line) => machineRow(data, call.lines, line, types);
    const machine = (kind, title) => {
      const lines = data[kind].filter(([text, , , fold]) => !fold && /^ +[^ .]/.test(text));
      const lost = lines.filter(([, statement]) => statement === null).length;
      const note = lost > 0 && h("p.xp-note", h("b", "?"), ` marks ${counted(lost, "instruction")} with no origin.`);
      return columnOf(kind, heading(title, counted(lines.length, "instruction")), machineRows(data[kind], rowOf, unfolded, mark), note);
    };
    const toggle = (field, name) => {
      const isOn = Boolean(app.state[field]);
      const onclick = () => app.set({ [field]: !isOn });
      return h("button.xp-link", { onclick, "aria-label": `Show ${name}`, "aria-pressed": String(isOn) }, `${isOn ? "Hide" : "Show"} ${name}`);
    };
    fill(
      grid,
      ribbons.svg,
      await sourceColumn(),
      columnOf("loops", heading("Loops", "TIR"), loopRows(data, call.lines), loopNotes()),
      machine("llvm", "LLVM IR"),
      withAssembly && machine("assembly", "Assembly"),
    );
    refill(panel, codeBar(app, data, toggle("types", "types"), toggle("unfolded", "boilerplate")), grid);
  }

  async function sourceColumn() {
    const asGraph = app.state.sourceForm === "graph";
    const forms = segmented({ Text: "text", Graph: "graph" }, asGraph ? "graph" : "text", (sourceForm) => app.set({ sourceForm }));
    for (const button of forms.children) button.ariaLabel = `Source as ${button.textContent.toLowerCase()}`;
    const [first, last] = [source.rows[0]?.number, source.rows.at(-1)?.number];
    const about = source.total > source.page ? `lines ${first} to ${last}` : source.printed ? "as printed" : "as written";
    const head = heading("Source", asGraph ? "" : about, call.key && forms);
    const column = columnOf("source", head, sourceRows(source.rows, used, app.state.types), sourceNotes(app, source.rows));
    if (asGraph && call.key) {
      const graph = await graphPanel({ ...view, stop: 0, ask: (op, args) => app.ask(op, 0, args) });
      column.querySelector(".xp-listing").replaceWith(graph);
    }
    column.dataset.at = 0;
    return column;
  }

  function loopNotes() {
    const others = data.callers > 1 && `${counted(data.callers, "call")} share this kernel. The numbers are those of `;
    return [
      used.size > 1 && data.fused && h("p.xp-note", stepLink(app, data.fused), ` put ${lineNumbers(used)} in one kernel.`),
      others && h("p.xp-note", others, h("span.xp-mono", call.key), "."),
    ];
  }

  /** The statement and the instruction at the heart of the selection; without one, of the innermost loop. */
  function focusOf() {
    const { selection, thread } = app.state;
    const [, statementKey, number] = selection?.match(/^(.*?)(?:@(\d+))?$/s) ?? [];
    const find = (key) => data.statements.findIndex((statement) => statement.key === key);
    const lines = thread?.code?.kernel === data.kernel ? (thread.code.lines ?? thread.lines) : [];
    const stores = [data.hottest, ...data.statements.keys()].filter((i) => /^store/.test(data.statements[i]?.name));
    const ofLines = stores.find((i) => call.lines[i].some((line) => lines.includes(line)));
    const statement = selection ? [find(statementKey), find(thread?.code?.statement), ofLines].find((i) => i >= 0) : data.hottest;
    if (statement == null) return { lines: [] };

    const best = (rows) => rows.reduce((a, b) => (arithmeticRank(b[0]) < arithmeticRank(a[0]) ? b : a), rows.at(-1));
    const own = (kind) => data[kind].filter((line) => line[1] === statement);
    const picked = find(statementKey) >= 0 && Number(number);
    const working = (kind) => best(own(kind).filter((line) => !line[3] && line[2]));
    const instruction = picked || (working("assembly") ?? working("llvm"))?.[2];
    const [llvm, assembly] = ["llvm", "assembly"].map((kind) => best(own(kind).filter((line) => line[2] === instruction))?.[0]);
    const isValue = find(statementKey) < 0 && lines.length > 0;
    return { statement, instruction, llvm, assembly, isValue, lines: isValue ? lines : call.lines[statement] };
  }

  /** Light all that comes from the selection, and more strongly one path through it. */
  function mark() {
    const { selection, thread } = app.state;
    const focus = focusOf();
    const written = relativesAt(thread, 0);
    const hue = hueOf(focus.lines[0] ?? thread?.lines[0] ?? 0);
    light(app);
    for (const node of all(".xp-node[data-line]")) {
      node.dataset.lines = node.dataset.line;
      if (used.has(Number(node.dataset.line))) node.dataset.hue = hueOf(Number(node.dataset.line));
    }
    for (const row of all(".xp-line, .xp-node")) {
      const { key, lines = "", statement, instruction } = row.dataset;
      const inSource = row.closest(".is-source");
      const sharesLine = lines.split(" ").some((line) => focus.lines.includes(Number(line))) && "hue" in row.dataset;
      const isStatement = statement !== undefined && Number(statement) === focus.statement;
      const isFocus = inSource ? sharesLine : row.closest(".is-loops") ? isStatement : instruction !== undefined && Number(instruction) === focus.instruction;
      const isFollowed = inSource ? sharesLine || (written.has(key) && !key.includes("#") && (focus.isValue || !thread.code)) : isStatement || (focus.isValue && sharesLine);
      row.classList.toggle("is-focus", isFocus);
      row.classList.toggle("is-followed", Boolean(selection) && isFollowed);
      row.style.setProperty("--xp-lit", isFocus && !inSource ? `var(--xp-hue-${hue})` : "");
    }
    // Past the source, lines that share a statement travel in the colour of the main one.
    const band = (line) => [`[data-hue]:is([data-lines="${line}"], [data-lines^="${line} "], .is-loops [data-lines~="${line}"])`, hueOf(line), false];
    const isMain = (line) => call.lines.some(([main]) => main === line);
    bands = [...used].slice(0, MOST_RIBBONS).sort((a, b) => isMain(a) - isMain(b)).map(band);
    bands.push([".is-focus", hue, true]);
    ribbons.draw();

    const { name, loop } = data.statements[focus.statement] ?? {};
    const assembly = withAssembly && focus.assembly;
    const parts = [loop && `loop ${loop}`, !focus.isValue && name, focus.llvm?.trim().split(" ")[0], assembly && mnemonicOf(assembly)];
    const lines = focus.isValue ? thread.lines : focus.lines;
    app.set({ codeTrail: name ? { lines, parts: parts.filter(Boolean), gloss: assembly && glossOf(assembly) } : null });
  }

  /** Bring the selection into view in every column. One that shows it already stays still. */
  function reveal() {
    for (const listing of all(".xp-listing")) {
      const rows = [".xp-line.is-selected", ".is-focus", ".is-followed"].map((x) => [...listing.querySelectorAll(x)]).find((some) => some.length);
      const inView = (row) => row.offsetTop >= listing.scrollTop && row.offsetTop + row.offsetHeight <= listing.scrollTop + listing.clientHeight;
      if (rows && !rows.some(inView)) listing.scrollTop = rows.at(-1).offsetTop - listing.clientHeight / 2;
    }
  }

  let isStale = false;
  const update = latestOnly(async () => {
    panel.ariaBusy = "true";
    try {
      if (isStale) page = null;
      isStale = false;
      await load();
      if (!data || view.signal.aborted) return;
      mark();
      reveal();
    } catch (error) {
      page = null;
      refill(panel, data && codeBar(app, data), errorBox(error));
    } finally {
      panel.ariaBusy = "false";
    }
  });

  await load().catch((error) => {
    app.state.machine = null; // or there would be no way back to a processor that works
    throw error;
  });
  view.follow(update);
  view.watch(["kernel", "thread"], update);
  view.watch(["machine"], () => {
    if (app.state.selection) app.pick(traceKey(app.picked.key), app.picked.stop); // instructions are numbered afresh
    update();
  });
  view.watch(["types", "unfolded", "sourceForm"], () => ((isStale = true), update()));
  const observer = new ResizeObserver(ribbons.draw);
  observer.observe(grid);
  view.signal.addEventListener("abort", () => observer.disconnect());
  return panel;
}
