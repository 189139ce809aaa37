// Requests to the kernel. Replies reach every view of a widget, so ids are unique to this one.

const UNCACHED = new Set(["run", "sizes", "time"]);
const FIRST_RESEND_MS = 3000;

/** Returns ask(op, stop, arguments), which promises the view that Python's `ANSWERS[op]` makes. */
export function connect(model, signal) {
  const prefix = Math.random().toString(36).slice(2);
  const waiting = new Map();
  const cache = new Map();
  const keyOf = (op, stop, args) => JSON.stringify([op, stop, args]);
  const unwrap = (reply) => ("error" in reply ? Promise.reject(new Error(reply.error)) : reply.result);
  let sent = 0;

  const receive = (reply) => {
    waiting.get(reply.id)?.(reply);
    waiting.delete(reply.id);
  };
  model.on("msg:custom", receive);
  signal.addEventListener("abort", () => model.off("msg:custom", receive));

  // On a busy machine a message can go unanswered. The kernel works each id out only once.
  const sendUntilAnswered = (request, delay) => {
    if (!waiting.has(request.id) || signal.aborted) return;
    model.send(request);
    setTimeout(() => sendUntilAnswered(request, delay * 2), delay);
  };

  const first = model.get("_setup").first;
  for (const [op, reply] of Object.entries(first.answers)) {
    cache.set(keyOf(op, first.stop, {}), Promise.resolve(reply));
  }

  return async function ask(op, stop, args = {}) {
    const key = keyOf(op, stop, args);
    let pending = cache.get(key);
    if (!pending) {
      const id = `${prefix}-${sent++}`;
      pending = new Promise((resolve) => waiting.set(id, resolve));
      sendUntilAnswered({ id, op, stop, arguments: args }, FIRST_RESEND_MS);
      if (!UNCACHED.has(op)) cache.set(key, pending);
    }
    const reply = await pending;
    if ("error" in reply) cache.delete(key);
    return unwrap(reply);
  };
}
