import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { OPERATOR } from "../src/api/names.js";
import { chatroom, merge } from "../src/api/verbs/index.js";
import type { Client } from "../src/clients/core/client.js";
import { Repo } from "../test/branches/support.js";
import { rigFile } from "../test/seats/support.js";
import { changeItem, createItem, send } from "../test/support/calls.js";
import { Host } from "../test/support/host.js";
import { type Baseline, BODY, type Database, elapsedMs, percentile, type Row, upMany } from "./measure.js";
import { MODELS, multiply, type Size } from "./multiply.js";
import { cpuMs } from "./processes.js";
import { chain, runToEnd, writeGraph } from "./runs.js";
import { pairStandIn } from "./stand-in.js";

/**
 * Both hosts have the stub seats `SEAT` and `OTHER_SEAT` in a rig with a merge queue, terminal seats in the rig `crowd`,
 * the schedule `SCHEDULE`, the webhook `TRIGGER`, and the peer `PEER`.
 */
export const SEAT = "dev-s0@bench";
export const OTHER_SEAT = "dev-s1@bench";
export const CROWD_SEAT = "dev-s0@crowd";
export const SCHEDULE = "jobs/s0";
export const TRIGGER = { id: "hook", secret: "made-up-hook-secret", to: OTHER_SEAT, body: "{{ event.text }}" };
export const PEER = "peer-0";

/** Just enough for a list that has a limit to give as many rows as on the large host. */
const EMPTY: Size = {
  ...{ seats: 3, peers: 1, closed: 100, pending: 1000, inTransit: 100, events: 100, runs: 100 },
  ...{ questions: 100, merges: 100, messages: 1000, schedules: 3, responses: 3000 },
};
const LARGE: Size = {
  ...{ seats: 500, peers: 20, closed: 1_000_000, pending: 100_000, inTransit: 20_000, events: 1_000_000, runs: 10_000 },
  ...{ questions: 2000, merges: 10_000, messages: 100_000, schedules: 1000, responses: 1_080_000 },
};
/** `SCALE=0.01` makes the large host a hundredth of its size, for a quick try. With 0, the sweep only sees that each case runs. */
export const SCALE = Number(process.env.SCALE ?? 1);

export interface Site {
  host: Host;
  /** Acts as `SEAT`. */
  client: Client;
  /** Acts as `CROWD_SEAT`. */
  inCrowd: Client;
  workflow: string;
  /** That of `SEAT`. */
  worktree: Repo;
  /** Each is called before the host is destroyed. */
  cleanUps: Array<() => unknown>;
}

export type Sites = [empty: Site, large: Site];

/** Something to time. It may first prepare, which is not timed, and resolves to the work itself. */
export type Trial<T = Site> = (site: T) => (() => unknown) | Promise<() => unknown>;

/** Has the product make one of each thing that `multiply` copies. */
async function makeModels({ host, client, workflow, worktree }: Site): Promise<void> {
  const item = { destination: SEAT, body: BODY, waitMs: 0 };
  await createItem(client, { ...item, id: MODELS.pending });
  await createItem(client, { ...item, id: MODELS.inTransit, host: PEER });
  await createItem(client, { ...item, id: MODELS.question, destination: OPERATOR });
  await createItem(client, { ...item, id: MODELS.closed });
  for (const verb of ["claim", "done"] as const) await changeItem(client, MODELS.closed, { verb });
  await send(client, OTHER_SEAT, BODY, { id: MODELS.message, verify: true });
  await chatroom.send.perform(client, { rig: "bench", text: BODY });
  await runToEnd(client, host, workflow);
  worktree.commit({ "change.txt": "" });
  await merge.perform(client, { what: SEAT });
}

function upJobs(host: Host, count: number): Promise<unknown> {
  const schedules = Array.from({ length: count }, (_, n) => {
    return { id: `s${n}`, cron: `${n % 60} ${n % 23} 29 2 *`, to: OTHER_SEAT, body: BODY };
  });
  return host.json(["up", host.write("jobs.yaml", JSON.stringify({ name: "jobs", schedules, triggers: [TRIGGER] }))]);
}

/** A node first raises the alerts and writes the sums that a host of that age would have. */
async function untilIdle({ pid }: Host): Promise<void> {
  if (process.platform !== "linux") return sleep(60_000 * SCALE);
  for (let before = Number.NEGATIVE_INFINITY; cpuMs([pid]) - before > 30; await sleep(1000)) before = cpuMs([pid]);
}

async function fill(host: Host, size: Size, cleanUps: Site["cleanUps"]): Promise<Site> {
  const { path: cwd } = Repo.create(join(host.folder, "app"));
  const members = ["s0", "s1"].map((id) => ({ id, runtime: "stub", cwd, worktree: true }));
  await host.json(["up", host.write("bench.yaml", rigFile("bench", members, { merge: { into: "main" } }))]);
  const links = [];
  for (let index = 0; index < size.peers; index++) links.push(await pairStandIn(host, `peer-${index}`, [SEAT]));
  const site: Site = {
    ...{ host, cleanUps, client: host.client({ seat: SEAT }), inCrowd: host.client({ seat: CROWD_SEAT }) },
    workflow: writeGraph(host, 5, chain),
    worktree: new Repo(join(host.home, "worktrees", SEAT)),
  };
  await makeModels(site);

  await host.stop();
  await multiply(host, size);
  await host.start();
  await upMany(host, "crowd", size.seats - 2, "terminal");
  await upJobs(host, size.schedules);
  for (const link of links) cleanUps.push(await link());
  await untilIdle(host);
  return site;
}

/** Runs a section's body with an empty host and a large one. */
export async function* withSizes(database: Database, body: (sites: Sites) => AsyncGenerator<Row>): AsyncGenerator<Row> {
  const scaled = Object.entries(LARGE).map(([name, count]) => [
    name,
    Math.max(Math.round(count * SCALE), Object(EMPTY)[name]),
  ]);
  const hosts = await Promise.all([Host.start({ database }), Host.start({ database })]);
  const cleanUps: Site["cleanUps"] = [];
  const filling = [fill(hosts[0], EMPTY, cleanUps), fill(hosts[1], Object.fromEntries(scaled), cleanUps)] as const;
  try {
    yield* body(await Promise.all(filling));
  } finally {
    await Promise.allSettled(filling);
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
    await Promise.all(hosts.map((host) => host.destroy()));
  }
}

export type Comparison = Row & { versus: Baseline };

/** The median on the large host against that on the empty one. They take turns, so that both meet the same load. */
export async function turnAbout<T = Site>(
  sites: T[],
  name: string,
  runs: number,
  trial: Trial<T>,
): Promise<Comparison> {
  const warmUps = Math.floor(runs / 5);
  const times: number[][] = [[], []];
  for (let run = 0; run < warmUps + runs; run++) {
    for (const index of run % 2 ? [1, 0] : [0, 1]) times[index].push(await elapsedMs(await trial(sites[index])));
  }
  const [empty, large] = times.map((each) => percentile(each.slice(warmUps), 0.5));
  return { name, value: large, unit: "ms", versus: { name: "an empty host", value: empty } };
}
