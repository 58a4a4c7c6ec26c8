import type { Client } from "../src/clients/core/client.js";
import { changeItem, createItem } from "../test/support/calls.js";
import { Host } from "../test/support/host.js";
import { BODY, type Database, elapsedMs, percentile, type Row, upMany } from "./measure.js";
import { MODELS, multiply, type Size } from "./multiply.js";
import { chain, runToEnd, writeGraph } from "./runs.js";
import { pairStandIn } from "./stand-in.js";

/** Both hosts have the stub seats `SEAT` and `OTHER_SEAT`, terminal seats in the rig `crowd`, and the peer `PEER`. */
export const SEAT = "dev-s0@bench";
export const OTHER_SEAT = "dev-s1@bench";
export const CROWD_SEAT = "dev-s0@crowd";
export const PEER = "peer-0";

/** Just enough for a list to give as many rows as on the large host. */
const EMPTY: Size = { seats: 3, peers: 1, closed: 100, pending: 1000, inTransit: 100, events: 100, runs: 100 };
const LARGE: Size = {
  seats: 500,
  peers: 20,
  closed: 1_000_000,
  pending: 100_000,
  inTransit: 20_000,
  events: 1_000_000,
  runs: 10_000,
};

export interface Site {
  host: Host;
  /** Acts as `SEAT`. */
  client: Client;
  /** Acts as `CROWD_SEAT`. */
  inCrowd: Client;
  workflow: string;
}

export type Sites = [empty: Site, large: Site];

/** Something to time. It may first prepare, which is not timed, and resolves to the work itself. */
export type Trial<T = Site> = (site: T) => (() => unknown) | Promise<() => unknown>;

async function fill(host: Host, size: Size, hangUps: Array<() => void>): Promise<Site> {
  const client = host.client({ seat: SEAT });
  await upMany(host, "bench", 2);
  const links = [];
  for (let index = 0; index < size.peers; index++) links.push(await pairStandIn(host, `peer-${index}`, [SEAT]));
  const item = { destination: SEAT, body: BODY, waitMs: 0 };
  await createItem(client, { ...item, id: MODELS.pending });
  await createItem(client, { ...item, id: MODELS.inTransit, host: PEER });
  await createItem(client, { ...item, id: MODELS.closed });
  for (const verb of ["claim", "done"] as const) await changeItem(client, MODELS.closed, { verb });
  const workflow = writeGraph(host, 5, chain);
  await runToEnd(client, host, workflow);

  await host.stop();
  await multiply(host, size);
  await host.start();
  await upMany(host, "crowd", size.seats - 2, "terminal");
  for (const link of links) hangUps.push(await link());
  return { host, client, inCrowd: host.client({ seat: CROWD_SEAT }), workflow };
}

/** Runs a section's body with an empty host and a large one. */
export async function* withSizes(database: Database, body: (sites: Sites) => AsyncGenerator<Row>): AsyncGenerator<Row> {
  const hosts: Host[] = [];
  const hangUps: Array<() => void> = [];
  const site = async (size: Size): Promise<Site> => {
    const host = await Host.start({ database });
    hosts.push(host);
    return fill(host, size, hangUps);
  };
  try {
    yield* body([await site(EMPTY), await site(LARGE)]);
  } finally {
    for (const hangUp of hangUps) hangUp();
    await Promise.all(hosts.map((host) => host.destroy()));
  }
}

/** The median on the large host against that on the empty one. They take turns, so that both meet the same load. */
export async function turnAbout<T = Site>(
  sites: T[],
  name: string,
  runs: number,
  trial: Trial<T>,
): Promise<Required<Omit<Row, "target">>> {
  const warmUps = Math.floor(runs / 5);
  const times: number[][] = [[], []];
  for (let run = 0; run < warmUps + runs; run++) {
    for (const index of run % 2 ? [1, 0] : [0, 1]) times[index].push(await elapsedMs(await trial(sites[index])));
  }
  const [empty, large] = times.map((each) => percentile(each.slice(warmUps), 0.5));
  return { name, value: large, unit: "ms", versus: { name: "an empty host", value: empty } };
}
