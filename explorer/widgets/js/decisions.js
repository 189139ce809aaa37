// A pass, played one decision at a time: the listing, the working table, and what the pass said.
// Moments arrive in pages. Each entry of the table says when it came and when it went.

import { latestOnly } from "./app.js";
import { counted, dim, errorBox, fill, h, heading, scrollWithin } from "./dom.js";
import { badge, line, tokens } from "./listing.js";
import { drawRemark } from "./remarks.js";
import { light } from "./selection.js";

const MOMENT_MS = 1100;
const TABLE_ROWS = 14;

export async function decisionsPanel(view) {
  const { app } = view;
  const { total, page: pageSize, tables, remarked } = await view.ask("play");
  const pageAt = (at) => view.ask("play", at < pageSize ? {} : { start: at - (at % pageSize) });
  const listing = h(".xp-listing");
  const [listingHead, side, said] = [h("div"), h("section.xp-working"), h(".xp-said", { "aria-live": "polite" })];
  const position = h("span.xp-dim.xp-moment");
  const slider = h("input.xp-scrubber", { type: "range", min: 0, max: total - 1, value: 0, "aria-label": "Decision", oninput: () => seek(slider.valueAsNumber) });
  const play = h("button.xp-button.is-primary.xp-play", { onclick: () => (timer ? pause() : start()), title: "Space" }, "Play");
  const nextRemark = h("button.xp-button", { onclick: () => seek(remarked.find((moment) => moment > at) ?? remarked[0]) }, "Next remark");
  const stepper = (sign, title, by) => h("button.xp-button.is-square", { title, "aria-label": title, onclick: () => seek(at + by) }, sign);
  let [at, timer, page] = [0, null, null];

  const draw = latestOnly(async () => {
    const now = at;
    try {
      page = await pageAt(now);
    } catch (error) {
      pause();
      return fill(said, errorBox(error));
    }
    const moment = page.moments[now - page.start];
    slider.value = now;
    fill(position, `${(now + 1).toLocaleString("en")} of ${total.toLocaleString("en")}`);
    fill(listingHead, heading(moment.side === "before" ? "Before" : "After", h("span.xp-mono", moment.function)));
    fill(listing, playedLines(page, now));
    fill(side, tables.map((title, table) => workingTable(page, now, title, table)));
    fill(said, moment.story.length > 0 && h("p", tokens(moment.story)), moment.remark && drawRemark(moment.remark));
    panel.dataset.moment = now;
    light(app);
    reveal();
    if (now + 5 >= page.start + pageSize && now + 5 < total) pageAt(now + 5).catch(() => {});
  });

  function reveal() {
    const current = listing.querySelector(".is-current");
    if (current) scrollWithin(listing, current, 80);
  }

  function seek(wanted) {
    pause();
    at = Math.min(Math.max(wanted, 0), total - 1);
    draw();
  }

  function pause() {
    timer = clearInterval(timer);
    fill(play, "Play").classList.remove("is-playing");
  }

  function start() {
    const advance = () => {
      at = (at + 1) % total;
      if (at === total - 1) pause();
      draw();
    };
    timer = setInterval(advance, MOMENT_MS);
    fill(play, "Pause").classList.add("is-playing");
    advance();
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea, .xp-bench")) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") seek(at + (event.key === "ArrowDown" ? 1 : -1));
    else if (event.key === " " && !event.target.matches("button:not(.xp-stop, .xp-head [aria-pressed=true])")) play.click();
    else return;
    event.preventDefault();
  }

  // A click on a line goes to the decision about it.
  listing.addEventListener("click", (event) => {
    const key = event.target.closest(".xp-line")?.dataset.key;
    const found = page.moments.findIndex((moment) => moment.key === key);
    if (found >= 0) seek(page.start + found);
  });
  app.root.addEventListener("keydown", onKey, { capture: true, signal: view.signal });
  app.root.addEventListener("xp-shown", reveal, { signal: view.signal });
  view.signal.addEventListener("abort", pause);

  const controls = [stepper("↑", "Previous decision", -1), stepper("↓", "Next decision", 1), slider, position];
  const panel = h(
    `.xp-decisions${tables.length ? ".has-table" : ""}`,
    h(".xp-heading.xp-decision-controls", play, controls, remarked.length > 0 && remarked.length < total && nextRemark),
    h("section", listingHead, listing),
    tables.length > 0 && side,
    said,
  );
  await draw();
  return panel;
}

/** The lines around the moment's own, each with what has been decided about it so far. */
function playedLines({ start, moments, listings, entries }, now) {
  const moment = moments[now - start];
  const { lines, total } = listings[moment.listing];
  const past = moments.slice(0, now - start + 1).filter((other) => other.listing === moment.listing);
  const verdicts = new Map(past.filter((other) => other.remark).map((other) => [other.line, other.remark]));
  const found = moment.found.map((entry) => entries[entry].key);
  let [first, last] = [moment.line, moment.line];
  while (lines[first - 1] && moment.line - first < 40) first--;
  while (lines[last + 1] && last - moment.line < 40) last++;
  const rest = (count) => count > 0 && h(".xp-note.xp-elided", `⋯ ${counted(count, "more line")}`);
  const rows = Array.from({ length: lines[first] ? last - first + 1 : 0 }, (_, i) => {
    const [cell, remark] = [lines[first + i], verdicts.get(first + i)];
    const isCurrent = first + i === moment.line;
    const row = line(cell, isCurrent ? "▸" : "", remark && [h(`span.xp-ruling.is-${remark.tone}`, remark.verdict), badge(remark)]);
    row.classList.toggle("is-current", isCurrent);
    row.classList.toggle("is-found", !isCurrent && found.includes(cell.key));
    row.classList.toggle("is-struck", remark?.kind === "removed");
    return row;
  });
  return [rest(first), rows, rest(total - last - 1)];
}

/** The newest entries, and those that this moment found or lost. */
function workingTable({ start, moments, entries }, now, title, table) {
  const moment = moments[now - start];
  const stateOf = (id, { born, died }) => (moment.found.includes(id) ? "found" : born === now ? "new" : died === now ? "expired" : "");
  const held = Object.entries(entries)
    .filter(([, entry]) => entry.table === table && entry.born <= now && (entry.died ?? now) >= now)
    .map(([id, entry]) => ({ ...entry, state: stateOf(Number(id), entry) }))
    .filter((entry) => entry.state !== "expired" || entry.function === moment.function);
  const room = held.some((entry) => entry.value) ? TABLE_ROWS : 3 * TABLE_ROWS;
  const shown = held.filter((entry, i) => entry.state === "found" || i >= held.length - room);
  const size = moment.sizes[table];
  const older = size - shown.filter((entry) => entry.died !== now).length;
  const words = { found: "found", new: "+ new", expired: "− gone" };
  const row = ({ name, key, value, state }) =>
    h(`li.xp-entry${state && `.is-${state}`}`, { "data-key": key }, value && [h("span.xp-entry-key", value), dim("→")], h("b", name), state && h("span.xp-entry-state", words[state]));
  return [
    heading(title, size ? `${size.toLocaleString("en")} ${size === 1 ? "entry" : "entries"}` : "empty"),
    older > 0 && h("p.xp-note", `⋯ ${older.toLocaleString("en")} older`),
    h("ol.xp-entries", shown.map(row)),
  ];
}
