// What each agent does in a turn. A role yields the model's next tool call, and is given its result. It acts only on
// what the product has told it, so work that the node does not bring up again stays undone.

/** As a model that gives up at the first refusal: it is then for the node to bring it back. */
export class ToolFailed extends Error {}

export function* tool(name, input = {}) {
  const text = yield { tool: `rig_${name}`, input };
  try {
    // Codex puts a heading before it.
    const value = JSON.parse(text.replace(/^Wall time.*\nOutput:\s*/, ""));
    if (!value?.error) return value;
  } catch {}
  throw new ToolFailed(`rig_${name}: ${text}`);
}

function* work(agent, verb, ...args) {
  const text = yield agent.cli.shell(["sh work.sh", verb, ...args].join(" ").trim());
  if (!text.includes(`${verb} is done`)) throw new ToolFailed(`${verb}: ${text}`);
  return text;
}

function* heldItems(agent) {
  const items = [];
  for (const id of (yield* tool("whoami")).heldItems)
    items.push(agent.items.get(id) ?? (yield* take(agent, "show", id)));
  return items;
}

function* take(agent, verb, id) {
  const item = yield* tool(`queue_${verb}`, { id });
  if (!item?.qitemId) return undefined;
  const { qitemId, body, sourceSession, change } = item;
  const [name] = /change-\d+/.exec(body);
  const known = { id: qitemId, name, commit: change?.commit, isReturned: sourceSession.startsWith("rigmesh@") };
  agent.items.set(qitemId, known);
  agent.night.begun.add(name);
  return known;
}

function* submit(agent, name) {
  yield* agent.mishaps(name, "submit");
  const { id } = yield* tool("merge");
  agent.branch = { name, merges: [...agent.branch.merges, id] };
}

function* mend(agent, { id, name, commit }) {
  // One that was submitted twice may come back twice.
  if (agent.branch?.name === name && !agent.hasLanded()) {
    yield* work(agent, "mend", name, commit);
    yield* submit(agent, name);
  }
  yield* tool("queue_done", { id });
}

/** Resolves to whether the seat is free for another. */
function* write(agent, { id, name }) {
  if (agent.branch?.name !== name) {
    if (yield* agent.mishaps(name, "write", id)) return true;
    agent.branch = { name, merges: [] };
  }
  if (agent.hasLanded()) {
    yield* agent.mishaps(name, "close");
    yield* tool("queue_done", { id });
    agent.branch = undefined;
    return true;
  }
  if (agent.branch.merges.length === 0) {
    const rivalry = agent.night.rivalries.shift();
    let hadRival = false;
    try {
      hadRival = (yield* work(agent, "write", name, rivalry?.kind)).includes("has a rival");
    } finally {
      if (hadRival) agent.inflict(rivalry, name);
      else if (rivalry) agent.night.rivalries.unshift(rivalry);
    }
    yield* submit(agent, name);
    return false;
  }
  const { items } = yield* tool("queue_list", { mine: true, states: ["pending"], limit: 3 });
  const returned = items.find(({ sourceSession }) => sourceSession.startsWith("rigmesh@"));
  if (returned) yield* mend(agent, yield* take(agent, "claim", returned.qitemId));
  else if (agent.wasReminded) yield* submit(agent, name);
  return false;
}

/** Has one change on its branch at a time, and holds that item until it hears that the change has landed. */
export function* author(agent) {
  const held = yield* heldItems(agent);
  const returned = held.filter(({ isReturned }) => isReturned);
  for (const item of returned) yield* mend(agent, item);
  const isOnBranch = ({ name }) => name === agent.branch?.name;
  const own = held.filter(({ isReturned }) => !isReturned).sort((a, b) => isOnBranch(b) - isOnBranch(a));
  if (!own.some(isOnBranch)) agent.branch = undefined;
  for (;;) {
    const item = own.shift() ?? (yield* take(agent, "next"));
    if (!item) return;
    if (item.isReturned) yield* mend(agent, item);
    else if (!(yield* write(agent, item))) return;
  }
}

export function* reviewer(agent) {
  const held = yield* heldItems(agent);
  for (;;) {
    const item = held.shift() ?? (yield* take(agent, "next"));
    if (!item) return;
    const { id, name, commit } = item;
    yield* work(agent, "review", name, commit);
    item.isRejected ||= yield* agent.mishaps(name, "review");
    yield* tool("queue_done", item.isRejected ? { id, result: "no", note: "Try again." } : { id, result: "yes" });
  }
}
