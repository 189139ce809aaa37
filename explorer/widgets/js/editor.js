// A text area over a coloured copy of the lines in view. The browser does the editing, and the undo.

import { fill, h } from "./dom.js";

const EDITOR_LINE = 20; // pixels, as in bench.css
const EDITOR_INDENT = "    ";
const EDITOR_SYNTAX =
  /(?<comment>#.*)|(?<string>"[^"]*"?|'[^']*'?)|(?<operator>(?<=\b[RTI]\.)[\w.]+)|(?<type>@?\b[RTI]\.)|(?<keyword>\b(?:def|class|return|with|for|in|if|elif|else|while|as|and|or|not|import|from|True|False|None)\b)/g;

/** `firstLine` is the number of the text's first line. `submit` and `leave` answer Shift+Enter and Escape. */
export function sourceEditor({ text, firstLine, changed, submit, leave }) {
  const area = h("textarea", { "aria-label": "Source", wrap: "off", spellcheck: "false", autocapitalize: "off", "data-jp-suppress-context-menu": "" });
  const copy = h(".xp-editor-copy", { "aria-hidden": "true" });
  const element = h(".xp-editor", { style: `--digits: ${String(firstLine + text.split("\n").length + 20).length}` }, copy, area);
  let lines = (area.value = text).split("\n");
  let fault = null; // {line, column, end, message}

  function paint() {
    const top = Math.floor(area.scrollTop / EDITOR_LINE);
    const rows = lines.slice(top, top + Math.ceil(area.clientHeight / EDITOR_LINE) + 1).map((text, i) => {
      const number = firstLine + top + i;
      const isFaulty = number === fault?.line;
      const code = h("span.xp-editor-code", { style: `translate: ${-area.scrollLeft}px` }, colouredSource(text), isFaulty && faultMark(text, fault));
      return h(`.xp-editor-line${isFaulty ? ".is-faulty" : ""}`, code, h("span.xp-editor-number", isFaulty && "✕ ", number));
    });
    fill(copy, rows).style.top = `${top * EDITOR_LINE - area.scrollTop}px`;
  }

  // Unlike setting the value, this command leaves the edit on the undo stack.
  const type = (text) => document.execCommand("insertText", false, text);

  function shiftLines(outwards) {
    const { value, selectionStart, selectionEnd } = area;
    const start = value.slice(0, selectionStart).lastIndexOf("\n") + 1;
    if (!outwards && selectionStart === selectionEnd) return type(EDITOR_INDENT.slice((selectionStart - start) % 4));
    const end = `${value}\n`.indexOf("\n", Math.max(selectionEnd - 1, selectionStart));
    const shifted = outwards ? value.slice(start, end).replace(/^ {1,4}/gm, "") : value.slice(start, end).replace(/^(?=.)/gm, EDITOR_INDENT);
    if (shifted.length === end - start) return;
    area.setSelectionRange(start, end);
    type(shifted);
    if (selectionStart !== selectionEnd) area.setSelectionRange(start, start + shifted.length);
  }

  function breakLine() {
    const before = area.value.slice(0, area.selectionStart);
    const current = before.slice(before.lastIndexOf("\n") + 1);
    type(`\n${current.match(/^\s*/)[0]}${current.trimEnd().endsWith(":") ? EDITOR_INDENT : ""}`);
  }

  area.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") leave();
    else if (event.key === "Enter" && (event.shiftKey || event.ctrlKey || event.metaKey)) submit();
    else if (event.key === "s" && (event.ctrlKey || event.metaKey)) submit(); // and not the browser's "Save page"
    else if (event.key === "Enter") breakLine();
    else if (event.key === "Tab" && !event.ctrlKey) shiftLines(event.shiftKey);
    else return event.stopPropagation();
    event.preventDefault();
  });
  area.addEventListener("input", () => {
    const was = lines;
    lines = area.value.split("\n");
    if (fault && was[fault.line - firstLine] !== lines[fault.line - firstLine]) fault = null;
    paint();
    changed(area.value);
  });
  area.addEventListener("scroll", paint);
  new ResizeObserver(paint).observe(area);

  return {
    element,
    area,
    underline(place) {
      fault = place?.line ? place : null;
      paint();
    },
    /** Put the caret at a place. Columns count characters, as in Python. */
    goTo({ line, column }) {
      const above = lines.slice(0, line - firstLine).reduce((sum, text) => sum + text.length + 1, 0);
      const offset = above + [...(lines[line - firstLine] ?? "")].slice(0, column).join("").length;
      area.setSelectionRange(offset, offset);
      area.focus({ preventScroll: true });
      area.scrollTop = (line - firstLine) * EDITOR_LINE - area.clientHeight / 2;
    },
    /** Replace all the text, in a way that can be undone. */
    replace(text) {
      if (text === area.value) return;
      area.focus({ preventScroll: true });
      area.select();
      type(text);
    },
  };
}

function colouredSource(text) {
  const parts = [];
  let done = 0;
  for (const match of text.slice(0, 2000).matchAll(EDITOR_SYNTAX)) {
    const role = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(done, match.index), h(`span.xp-token.is-${role}`, match[0]));
    done = match.index + match[0].length;
  }
  return [parts, text.slice(done)];
}

/** An invisible copy of the line, of which only the underline shows. */
function faultMark(text, { column, end }) {
  const characters = [...text];
  const marked = characters.slice(column, end ?? undefined).join("") || "\u00a0";
  return h("span.xp-editor-fault", characters.slice(0, column).join(""), h("u", marked));
}
