// The list of passes: switch them on and off, move them, add one, set their options.
// A row is {recipe, on, options}, where `options` holds the text of those that the user has set.

import { dim, fill, h, scrollWithin } from "./dom.js";
import { tokens } from "./listing.js";

export function passList({ rows, recipes, offers, changed }) {
  const list = h("ol.xp-passes", { "aria-label": "Passes" });
  const spoken = h("span.xp-unseen", { role: "status" });
  const items = new Map(); // each row's element, which lives as long as the row does
  const itemOf = (row) => items.get(row) ?? items.set(row, drawRow(row)).get(row);
  const boxOf = (row) => itemOf(row).querySelector("input");
  let current = rows[0];
  let dragged = null;

  function draw() {
    const focused = list.contains(document.activeElement) && document.activeElement;
    fill(list, rows.map(itemOf));
    visit(rows.includes(current) ? current : rows[0]);
    if (focused) (focused.isConnected ? focused : current ? boxOf(current) : adder).focus({ preventScroll: true });
  }

  /** Tab goes through one row only. The arrows go from row to row. */
  function visit(row) {
    current = row;
    for (const other of rows) {
      for (const control of itemOf(other).querySelectorAll("input, button")) control.tabIndex = other === row ? 0 : -1;
    }
  }

  function focusOn(row) {
    if (!row) return;
    boxOf(row).focus({ preventScroll: true });
    scrollWithin(list, itemOf(row));
  }

  function move(row, to) {
    if (to < 0 || to >= rows.length || rows[to] === row) return;
    rows.splice(to, 0, ...rows.splice(rows.indexOf(row), 1));
    draw();
    scrollWithin(list, itemOf(row));
    fill(spoken, `${recipes[row.recipe].name} is now ${to + 1} of ${rows.length}`);
    changed(rows);
  }

  function remove(row) {
    const at = rows.indexOf(row);
    rows.splice(at, 1);
    current = rows[at] ?? rows.at(-1);
    draw();
    changed(rows);
  }

  function add(recipe) {
    const row = { recipe, on: true, options: {} };
    rows.splice(list.dataset.visited ? rows.indexOf(current) + 1 : rows.length, 0, row);
    draw();
    focusOn(row);
    changed(rows);
  }

  function drawOption(row, { name, text, is_flag }) {
    const now = row.options[name] ?? text;
    const onchange = ({ target }) => {
      const value = is_flag ? (target.checked ? "True" : "False") : target.value.trim();
      if (value === text) delete row.options[name];
      else row.options[name] = value;
      changed(rows);
    };
    if (is_flag) return h("label", h("input", { type: "checkbox", checked: now === "True", onchange }), name);
    return h("label", `${name}=`, h("input.xp-field", { value: now, placeholder: text || "required", spellcheck: "false", onchange }));
  }

  function drawRow(row) {
    const { name, purpose, options } = recipes[row.recipe];
    const onchange = ({ target }) => {
      row.on = target.checked;
      changed(rows);
    };
    const tool = (sign, title, onclick) => h("button", { title, "aria-label": `${title}: ${name}`, onclick }, sign);
    const form = options.length > 0 && h(".xp-pass-options", options.map((option) => drawOption(row, option)));
    const unfold = (open) => {
      form.hidden = !open;
      opener.setAttribute("aria-expanded", open);
    };
    const opener = form && h("button.xp-link", { "aria-label": `Options of ${name}`, onclick: () => unfold(form.hidden) }, "options");
    if (form) unfold(options.some((option) => !option.text || option.is_set || option.name in row.options));
    const item = h(
      "li.xp-pass",
      { "data-pass": name },
      h(
        ".xp-pass-line",
        { draggable: "true", title: purpose },
        h("span.xp-grip"),
        h("label", h("input", { type: "checkbox", checked: row.on, onchange }), h("span", name)),
        opener,
        h("span.xp-dim.xp-about.xp-pass-outcome"),
        h("span.xp-pass-tools", tool("↑", "Move up", () => move(row, rows.indexOf(row) - 1)), tool("↓", "Move down", () => move(row, rows.indexOf(row) + 1)), tool("×", "Remove", () => remove(row))),
      ),
      form,
      h("p.xp-pass-problem", { role: "alert" }),
    );
    item.addEventListener("focusin", () => {
      list.dataset.visited = true;
      visit(row);
    });
    item.addEventListener("keydown", (event) => {
      const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (by && event.altKey) move(row, rows.indexOf(row) + by);
      else if (by) focusOn(rows[rows.indexOf(row) + by]);
      else if (event.key === "Delete" && !event.target.matches(".xp-field")) remove(row);
      else return;
      event.preventDefault();
    });
    installDragging(item, row);
    return item;
  }

  function installDragging(item, row) {
    const listen = (name, listener) =>
      item.addEventListener(name, (event) => {
        event.stopPropagation(); // the notebook drags cells
        listener(event);
      });
    listen("dragstart", (event) => {
      dragged = row;
      event.dataTransfer.setData("text/x-pass", row.recipe);
    });
    listen("dragend", () => (dragged = null));
    listen("dragleave", () => delete item.dataset.drop);
    listen("dragover", (event) => {
      if (!dragged) return;
      event.preventDefault();
      item.dataset.drop = rows.indexOf(dragged) < rows.indexOf(row) ? "below" : "above";
    });
    listen("drop", (event) => {
      event.preventDefault();
      delete item.dataset.drop;
      if (dragged) move(dragged, rows.indexOf(row));
    });
  }

  // On some systems the arrows change a closed list's value at once, so choosing does not yet add.
  const adder = h("select.xp-picker", { "aria-label": "Pass to add" });
  const addChosen = () => adder.value && add(adder.value);
  adder.addEventListener("change", () => (addButton.disabled = !adder.value));
  const addButton = h("button.xp-button", { onclick: addChosen, disabled: true }, "Add");

  function listOffers() {
    const option = (value) => h("option", { value, title: recipes[value].purpose, selected: value === adder.value }, recipes[value].name);
    const group = (label) => {
      const members = offers.filter((key) => recipes[key].group === label);
      return members.length > 0 && h("optgroup", { label }, members.map(option));
    };
    fill(adder, h("option", { value: "" }, "Another pass…"), ["Yours", "Built in"].map(group));
  }

  listOffers();
  draw();
  return {
    element: [list, h(".xp-bench-foot", adder, addButton, h("span.xp-about", dim("Drag, or Alt+↑ ↓, to move")), spoken)],
    focus: () => (current ? focusOn(current) : adder.focus()),
    offer(latest) {
      if (latest.offers.join() === offers.join()) return;
      ({ recipes, offers } = latest);
      listOffers();
    },
    replace(others) {
      rows = others;
      draw();
    },
    /** Say what each row's pass did, or what is wrong with it. */
    report(outcomes) {
      rows.forEach((row, at) => {
        const { summary, problem, failed } = outcomes[at] ?? {};
        fill(itemOf(row).querySelector(".xp-pass-outcome"), failed ? h("b.xp-bad", "✕ failed") : summary);
        fill(itemOf(row).querySelector(".xp-pass-problem"), problem && tokens(problem));
      });
    },
  };
}
