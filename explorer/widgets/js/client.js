// Requests to the kernel. Replies reach every view of a widget, so ids are unique to this one.

const UNCACHED = new Set(["run", "values", "tensor", "verify", "sizes", "time", "bench", "revise", "python", "page"]);
const FIRST_RESEND_MS = 3000;

/** One text for all the ways to write a request: in any order, and with or without empty arguments. */
export function requestKey(op, stop, args) {
  const given = Object.entries(args).filter(([, value]) => ![undefined, "null", "false", "{}", "[]"].includes(JSON.stringify(value)));
  return JSON.stringify([op, stop, given.sort(([a], [b]) => (a < b ? -1 : 1))]);
}

/**
 * Returns ask(op, stop, arguments), which promises the view that Python's `ANSWERS[op]` makes.
 * Its error is `interrupted` if the user stopped the work, and `absent` if a saved page lacks the answer.
 */
export function connect(model, signal) {
  const prefix = Math.random().toString(36).slice(2);
  const waiting = new Map();
  const cache = new Map();
  const keyOf = (op, stop, args) => JSON.stringify([op, stop, args]);
  const failure = ({ error, absent }) => Object.assign(new Error(error), { absent, interrupted: error === "Interrupted." });
  let sent = 0;

  const receive = (reply) => {
    if ("progress" in reply) return;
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

  function send(op, stop, args) {
    const id = `${prefix}-${sent++}`;
    const pending = new Promise((resolve) => waiting.set(id, resolve));
    sendUntilAnswered({ id, op, stop, arguments: args }, FIRST_RESEND_MS);
    return pending;
  }

  async function ask(op, stop, args = {}) {
    const key = keyOf(op, stop, args);
    let pending = cache.get(key);
    if (!pending) {
      pending = send(op, stop, args);
      if (!UNCACHED.has(op)) cache.set(key, pending);
    }
    const reply = await pending;
    if (!("error" in reply)) return reply.result;
    cache.delete(key);
    throw failure(reply);
  }

  /** Fill the cache for several [op, arguments] with one message. One that fails is not kept. */
  ask.ahead = async (stop, requests) => {
    const missing = requests.filter(([op, args]) => !cache.has(keyOf(op, stop, args)));
    if (!missing.length) return;
    const all = send("several", stop, { requests: missing });
    const keys = missing.map(([op, args]) => keyOf(op, stop, args));
    const replies = keys.map((_, i) => all.then((reply) => reply.result?.[i] ?? reply));
    keys.forEach((key, i) => cache.set(key, replies[i]));
    (await Promise.all(replies)).forEach((reply, i) => "error" in reply && cache.delete(keys[i]));
  };
  return ask;
}
