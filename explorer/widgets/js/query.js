// What a search matches, and marking that on the page.

/** Case matters only if the query has a capital. A space at either end stands for the edge of a word. */
export function queryPattern(query) {
  const literal = (query.trim() || query).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "\\s");
  const [start, end] = [query.startsWith(" ") ? "(?<!\\w)" : "", query.endsWith(" ") ? "(?!\\w)" : ""];
  return new RegExp(start + literal + end, query === query.toLowerCase() ? "gi" : "g");
}

/** Returns a function that marks the matches on the page. It leaves the elements as they are. */
export function matchHighlighter(app) {
  if (!CSS.highlights) return () => {};
  if (!CSS.highlights.has("xp-match")) CSS.highlights.set("xp-match", new Highlight());
  const marked = CSS.highlights.get("xp-match"); // shared by all the explorers on the page
  let ranges = [];

  function highlight() {
    for (const range of ranges) marked.delete(range);
    const isActive = app.state.query && !app.signal.aborted;
    app.root.classList.toggle("is-searching", Boolean(isActive)); // a highlight's style is worked out for every element
    const pattern = isActive && queryPattern(app.state.query);
    ranges = isActive ? [...app.root.querySelectorAll(".xp-body .xp-code")].flatMap((code) => rangesIn(code, pattern)) : [];
    for (const range of ranges) marked.add(range);
  }

  const observer = new MutationObserver(highlight);
  observer.observe(app.root.querySelector(".xp-body"), { childList: true, subtree: true });
  app.signal.addEventListener("abort", () => {
    observer.disconnect();
    highlight();
  });
  return highlight;
}

function rangesIn(element, pattern) {
  function placeOf(offset) {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (offset > texts.nextNode().length) offset -= texts.currentNode.length;
    return [texts.currentNode, offset];
  }
  return [...element.textContent.matchAll(pattern)].map((match) => {
    const range = new Range();
    range.setStart(...placeOf(match.index));
    range.setEnd(...placeOf(match.index + match[0].length));
    return range;
  });
}
