// anywidget gives a script two seconds to load. On a busy page that can pass; the widget is then
// drawn all the same, but anywidget drops every message that the kernel sends it, for good.

/** If that has happened, hand the messages straight to ipywidgets, and ask for the state that was missed. */
export async function restoreHearing(model) {
  const real = await model.widget_manager?.get_model(model.get("_id"));
  if (!real?.comm || !real._handle_comm_msg) return;
  try {
    await real._handle_comm_msg({ content: { data: {} } }); // a message with no method is ignored
  } catch {
    const plain = Object.getPrototypeOf(Object.getPrototypeOf(real));
    real._handle_comm_msg = plain._handle_comm_msg.bind(real);
    real.comm.on_msg(real._handle_comm_msg);
    real.comm.send({ method: "request_state" }, {});
  }
}
