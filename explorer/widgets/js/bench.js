// The drawer in which the source and the passes are edited. It outlives the traces that it makes.
// Each change sends the whole state to the kernel, which keeps it, and replaces the widget's trace.

import { latestOnly } from "./app.js";
import { connect } from "./client.js";
import { dim, errorBox, fill, h, heading, segmented } from "./dom.js";
import { sourceEditor } from "./editor.js";
import { tick, tokens } from "./listing.js";
import { passList } from "./pipeline.js";

const TYPING_PAUSE_MS = 450;

export function workbench(model, signal) {
  const element = h(".xp-bench", { hidden: true });
  const connection = new AbortController();
  let ask, panels, session;
  signal.addEventListener("abort", () => setTimeout(() => connection.abort())); // after the last edit is sent

  const load = async () => {
    ask ??= connect(model, connection.signal);
    fill(element, h("p.xp-bench-foot", h("span.xp-spinner"), dim("Waiting for the kernel…")));
    try {
      const made = benchPanels(await ask("bench", 0), (op, args) => ask(op, 0, args), signal);
      fill(element, made.sections);
      return made;
    } catch (error) {
      fill(element, errorBox(error));
      panels = null;
    }
  };

  async function toggle(app, part) {
    element.hidden = !(app.state.editing && app.editable);
    if (element.hidden) return element.contains(document.activeElement) && app.root.focus({ preventScroll: true });
    const made = await (panels ??= load());
    if (part) made?.focus(part);
  }

  return {
    element,
    /** Follow the app of each new trace. */
    serve(app) {
      if (session !== app.session) panels = null; // the trace was replaced from Python
      session = app.session;
      let wanted = "source";
      const onEdit = ({ detail }) => {
        wanted = detail;
        if (app.state.editing) toggle(app, wanted);
        else app.set({ editing: true });
      };
      app.root.addEventListener("xp-edit", onEdit, { signal: app.signal });
      app.watch(["editing"], () => toggle(app, wanted));
      toggle(app);
    },
  };
}

function benchPanels(bench, ask, signal) {
  const { draft } = bench;
  const state = { text: bench.text, rows: bench.rows };
  const status = h(".xp-bench-foot.xp-editor-status", { role: "status", tabindex: -1 });
  const python = h("pre.xp-python", { tabindex: 0, "aria-label": "Python" });
  const reset = h("button.xp-link", { onclick: restore, title: "Go back to the source and the passes that you began with" }, "Reset");
  const copy = h("button.xp-button", { onclick: copyPython }, "Copy Python");
  let [timer, version, sent] = [null, 0, null];

  const send = latestOnly(async () => {
    timer = clearTimeout(timer);
    const mine = version;
    source.setAttribute("aria-busy", "true");
    const outcome = await ask("revise", structuredClone(state)).catch((error) => ({ problem: { message: [[error.message, "text"]] }, rows: [] }));
    if (mine !== version) return; // the user has gone on, and this is about text that is no longer there
    source.setAttribute("aria-busy", "false");
    report(outcome);
    if (!python.hidden) showPython();
  });

  function change(changes, pause = 0) {
    Object.assign(state, changes);
    version++;
    fill(copy, "Copy Python");
    source.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(submit, pause);
  }

  function submit() {
    const sending = send(); // settles at once if an earlier call is at work, which then goes round again
    return (sent = Promise.all([sent, sending]));
  }

  function report({ problem, rows, edited, is_text_edited }) {
    passes.report(rows);
    reset.hidden = edited === false;
    editor?.underline(problem);
    if (!problem) return fill(status, is_text_edited ? [tick(true), "The steps are up to date."] : dim(tokens(draft.note)));
    const place = problem.line && h("button.xp-link", { onclick: () => editor.goTo(problem) }, `line ${problem.line}, column ${problem.column + 1}`);
    const words = [h("span.xp-bad", tokens(problem.message)), " ", problem.hint && tokens(problem.hint)];
    fill(status, tick(false), h("span.xp-problem", place, place && " ", words, problem.is_stale && dim(" The steps are those of the last good text.")));
  }

  function restore() {
    const rows = structuredClone(bench.first_rows);
    passes.replace(rows);
    editor?.replace(draft.text);
    change({ rows, text: draft.text });
  }

  async function showPython() {
    try {
      const code = await ask("python");
      fill(python, code.replace(/^(.{400}).+$/gm, "$1…"));
      return code;
    } catch (error) {
      fill(python, h("span.xp-bad", error.message));
    }
  }

  async function copyPython() {
    await (timer ? submit() : sent);
    const code = await showPython();
    if (!code) return showSide("python");
    try {
      await navigator.clipboard.writeText(code);
      fill(copy, "Copied");
    } catch {
      showSide("python"); // the browser allows the clipboard only on localhost and over HTTPS
      getSelection().selectAllChildren(fill(python, code));
      fill(copy, "Press Ctrl+C");
    }
  }

  function showSide(side) {
    [python.hidden, list.hidden] = [side !== "python", side === "python"];
    for (const button of sides.children) button.setAttribute("aria-pressed", button.textContent.toLowerCase() === side);
  }

  const leave = () => status.focus({ preventScroll: true });
  const changed = (text) => change({ text }, TYPING_PAUSE_MS * (draft.is_large ? 4 : 1));
  const editor = draft.text !== null ? sourceEditor({ text: state.text, firstLine: draft.first_line, changed, submit, leave }) : null;
  const passes = passList({ rows: state.rows, recipes: bench.recipes, offers: bench.offers, changed: (rows) => change({ rows }) });
  const list = h(".xp-pass-list", passes.element);
  const sides = segmented({ List: "list", Python: "python" }, "list", (side) => {
    showSide(side);
    if (side === "python") showPython();
  });
  const source = h("section.xp-bench-source", heading("Source", editor && "read as you type, never run", reset), editor?.element, status);
  signal.addEventListener("abort", () => timer && submit());
  // While the user was elsewhere, a cell may have defined another pass.
  list.addEventListener("focusin", (event) => list.contains(event.relatedTarget) || ask("bench").then(passes.offer, () => {}));
  showSide("list");
  report(bench.outcome);

  return {
    sections: [source, h("section.xp-bench-passes", heading("Passes", null, sides, copy), list, python)],
    focus(part) {
      if (part === "source" && editor) return editor.area.focus({ preventScroll: true });
      showSide("list");
      passes.focus();
    },
  };
}
