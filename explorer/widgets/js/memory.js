// The lifetimes of a function's tensors, without planning and with it. A lane is one allocation.

import { latestOnly } from "./app.js";
import { counted, dim, errorBox, fill, h, heading, picker } from "./dom.js";
import { light } from "./selection.js";
import { sizeBoxes } from "./sizes.js";

const NAMED_MOMENTS = 12;

export async function memoryPanel(view) {
  const { app } = view;
  const panel = h("section.xp-memory");
  let data, chosen, head;

  const load = latestOnly(async () => {
    try {
      data = await view.ask("memory", { sizes: app.state.sizes, function: chosen });
    } catch (error) {
      return fill(panel, head, errorBox(error));
    }
    panel.hidden = !data.functions.length;
    if (panel.hidden) return;
    const choose = (name) => {
      chosen = name;
      load();
    };
    const { before, after } = data;
    const saved = Math.round(100 * (1 - after.peak / before.peak));
    const verdict = after.peak < before.peak ? `${saved}% less` : after.peak > before.peak ? `${-saved}% more` : "the same";
    head = heading("Buffer lifetimes", "", sizeBoxes(app, data.sizes), picker("Function", data.functions, data.function, choose));
    const key = (kind, text) => h("span.xp-cell-key", h(`i.xp-life.is-${kind}`), text);
    fill(
      panel,
      head,
      before.lanes.length > 0 && [
        h(".xp-plans", drawPlan(data, before, "Without planning"), drawPlan(data, after, "With planning", verdict)),
        h(
          ".xp-legend.xp-cell-legend",
          key("own", "alive"),
          key("shared", "alive, in shared storage"),
          key("escaping", "returned or kept"),
          key("held", "dead, but still held"),
          h("span.xp-needed", `At most ${inBytes(data.needed)} is alive at once.`),
        ),
      ],
      data.notes.length > 0 && h("p.xp-note", data.notes.join(" ")),
    );
    light(app);
  });

  await load();
  view.watch(["sizes"], load);
  return panel;
}

function drawPlan({ before, after, moments }, plan, title, verdict) {
  const count = moments.length;
  const largest = Math.max(1, ...[...before.lanes, ...after.lanes].map((lane) => lane.bytes ?? 0));
  const span = (first, last) => `left: ${(100 * first) / count}%; right: ${100 - (100 * Math.min(last + 1, count)) / count}%`;
  const about = ({ name, bytes, formula }) => `${name}: ${formula} bytes${bytes === null || String(bytes) === formula ? "" : ` = ${inBytes(bytes)}`}`;

  function drawLane(lane) {
    const shared = lane.tensors.length > 1 || lane.name !== lane.tensors[0].name;
    const bar = (tensor) => {
      const kind = shared ? "shared" : tensor.escapes ? "escaping" : "own";
      const height = `height: max(16px, ${(100 * tensor.bytes) / (lane.bytes || 1)}%)`;
      const look = { "data-key": tensor.key, title: about(tensor), style: `${span(tensor.first, tensor.last)}; ${height}` };
      return h(`span.xp-life.is-${kind}`, look, tensor.name);
    };
    const held = h("span.xp-life.is-held", { style: span(lane.tensors[0].first, count) });
    const height = 16 + (count > NAMED_MOMENTS ? 0 : (14 * lane.bytes) / largest);
    return [
      h("span.xp-lane-name", { "data-key": lane.key, title: lane.name }, lane.name),
      h(".xp-lane", { style: `height: ${height}px` }, held, lane.tensors.map(bar)),
      h("span.xp-lane-size", { title: about(lane) }, inBytes(lane.bytes)),
      h("span.xp-lane-formula", { title: about(lane) }, lane.formula !== String(lane.bytes) && lane.formula),
    ];
  }

  const axis = count <= NAMED_MOMENTS ? moments.map((name) => h("span", { title: name }, name)) : h("span", "bindings, in order →");
  const share = plan.peak / (Math.max(before.peak, after.peak) || 1);
  const formula = plan.formula !== String(plan.peak) && plan.formula;
  return h(
    verdict ? ".xp-plan.is-after" : ".xp-plan.is-before",
    h(".xp-peak", h("span", title), h("b", `peak ${inBytes(plan.peak)}`), verdict && h("span.xp-saving", verdict), dim(counted(plan.allocations, "allocation"))),
    h(".xp-peak-bar", { title: formula && `${formula} bytes` }, h("i", { style: `width: ${100 * share}%` })),
    h(".xp-lanes", { style: `--moments: ${count}` }, h(".xp-moments", axis), plan.lanes.map(drawLane)),
  );
}

function inBytes(bytes) {
  if (bytes === null) return "?";
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  const amount = bytes / 1024 ** power;
  return `${amount < 100 ? Number(amount.toPrecision(3)) : Math.round(amount)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
