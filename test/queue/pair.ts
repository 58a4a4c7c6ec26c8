import { expect } from "vitest";
import { MessageRpc, QueueRpc } from "../../src/api/services.js";
import { linksOf } from "../faults/observe.js";
import { Project } from "../runs/support.js";
import { changeItem, createItem, handOffItem, itemTransitions, showItem } from "../support/calls.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";

/** Every host has both. ONE takes messages; TWO is a terminal, which gets no nudges. */
export const [ONE, TWO] = ["dev-one@shop", "dev-two@shop"];

/** A running host with the two seats, and shorthands that act as TWO. */
export async function shop(name, { program, ...options } = {}) {
  const host = await Host.create({ ...options, env: { OPENRIG_HOST_NAME: name, ...options.env } });
  host.env.RIGMESH_STUB_LOG = host.folder;
  if (program) host.program = program;
  await upStubs(await host.start(), "shop", ["one", { id: "two", runtime: "terminal" }]);
  const [operator, one, two] = [undefined, ONE, TWO].map((seat) => host.client({ seat }));
  return Object.assign(host, {
    operator,
    /** From ONE. */
    create: (id, destination) => createItem(one, { id, destination, body: `work on ${id}` }),
    change: (id, verb, more) => changeItem(two, id, { verb, ...more }),
    cancel: (id) => changeItem(operator, id, { verb: "update", state: "canceled" }),
    handOff: async (id, to, client = two) => (await handOffItem(client, id, { to, waitMs: 0 })).created.qitemId,
    take: async () => (await two.call(QueueRpc.next, { waitMs: 30_000 })).items[0].qitemId,
    show: (id) => showItem(operator, id),
    steps: (id) => itemTransitions(operator, id),
    reaches: (id, state) =>
      expect.poll(async () => (await showItem(operator, id).catch(() => ({}))).state, { message: id }).toBe(state),
    send: (id, seat, to) => one.call(MessageRpc.send, { id, body: id, target: { seat, host: to }, waitMs: 30_000 }),
    drained: () => expect.poll(async () => (await linksOf(operator)).every(({ backlog }) => backlog === 0)).toBe(true),
    /** Starts a run that asks `to`. */
    ask: (to) =>
      new Project(host, {
        steps: [{ name: "ask", action: "agent", config: { to, prompt: "Do it" } }],
        outputs: { answer: "{{ state.steps.ask.output }}" },
      }).start(),
  });
}

/** Waits until both hosts have the same state and history for each item. */
export async function agree(a, b, ...ids) {
  // `progress` is not stored, and a host on the release has none.
  const stored = async (host, id) => [{ ...(await host.show(id)), progress: undefined }, await host.steps(id)];
  const view = (host) => Promise.all(ids.map((id) => stored(host, id)));
  await expect
    .poll(async () => JSON.stringify(await view(a).catch(String)) === JSON.stringify(await view(b)))
    .toBe(true);
}
