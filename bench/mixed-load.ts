import type { Client } from "../src/clients/core/client.js";
import {
  broadcast,
  changeItem,
  createItem,
  getState,
  listItems,
  nextItems,
  putState,
  send,
} from "../test/support/calls.js";
import type { Host } from "../test/support/host.js";
import { BODY, upMany } from "./measure.js";
import { chain, runToEnd, writeGraph } from "./runs.js";

export interface Operation {
  name: string;
  /** How many items it creates. */
  items?: number;
  run: () => Promise<unknown>;
}

interface Side {
  host: Host;
  client: Client;
  workflow: string;
}

const SEATS = 2;
const ROUNDS_TO_A_RARE_ONE = 5;

function expectDelivered({ status }: { status: string }): void {
  if (status !== "delivered") throw new Error(`a message was ${status}`);
}

async function lifeCycle(from: Side, to: Side, seat: string): Promise<void> {
  await createItem(from.client, { destination: seat, host: to.host.id, body: BODY });
  const [item] = await nextItems(to.client, { waitMs: 20_000 }, { source: seat });
  if (!item) throw new Error("an item did not arrive");
  const closing = { verb: "update", state: "done", closureReason: "no-follow-on" } as const;
  await changeItem(to.client, item.qitemId, closing, { source: seat });
}

function operations(round: number, here: Side, there: Side): Operation[] {
  const { client, host, workflow } = here;
  const seat = `dev-s${Math.floor(round / 2) % SEATS}@soak`;
  const sendTo = ({ host }: Side) => send(client, seat, BODY, { host: host.id, verify: true }).then(expectDelivered);
  const task = `task-${Math.floor(round / 20)}`;
  const usual: Operation[] = [
    { name: "send", run: () => sendTo(here) },
    { name: "send across hosts", run: () => sendTo(there) },
    { name: "create, claim, finish", items: 1, run: () => lifeCycle(here, here, seat) },
    { name: "the same across hosts", items: 1, run: () => lifeCycle(here, there, seat) },
    {
      name: "state put and get",
      run: () => putState(client, task, "key", { BODY }).then(() => getState(client, task, "key")),
    },
  ];
  if (round % ROUNDS_TO_A_RARE_ONE > 0) return usual;
  return [
    ...usual,
    {
      name: "broadcast to both hosts",
      run: async () => (await broadcast(client, BODY, { allHosts: true, verify: true })).results.map(expectDelivered),
    },
    { name: "a run of 5 steps", run: () => runToEnd(client, host, workflow) },
    {
      name: "queue list on a new connection",
      run: () => {
        const fresh = host.client();
        return listItems(fresh).finally(() => fresh.close());
      },
    },
  ];
}

/** Links two hosts and gives them seats. Resolves to what each round does; the hosts take turns to call. */
export async function mixedLoad(a: Host, b: Host): Promise<(round: number) => Operation[]> {
  await a.link(b);
  const sides: Side[] = [];
  for (const host of [a, b]) {
    await upMany(host, "soak", SEATS);
    sides.push({ host, client: host.client({ batch: true }), workflow: writeGraph(host, 5, chain) });
  }
  return (round) => operations(round, sides[round % 2], sides[(round + 1) % 2]);
}
