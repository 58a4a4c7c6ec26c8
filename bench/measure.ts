import { spawnSync } from "node:child_process";
import { programPath } from "../src/base/programs.js";
import { Host } from "../test/support/host.js";
import { upStubs } from "../test/support/seats.js";

export type Database = "embedded" | "server";

export interface Baseline {
  name: string;
  value: number;
}

export interface Row {
  name: string;
  value: number;
  unit: string;
  /** A ceiling or a floor for `value`. */
  target?: { atMost: number } | { atLeast: number };
  /** What it is compared with, measured in the same run. */
  versus?: Baseline | Baseline[];
  /** What `value` is the sum of. */
  parts?: Baseline[];
}

/** One part of the benchmark. It is run for each kind of database, and cleans up after itself. */
export type Section = (database: Database) => AsyncGenerator<Row>;

export const BODY = "x".repeat(200);

export const figure = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export function percentile(values: number[], fraction: number): number {
  return (
    values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * fraction), values.length - 1)] ?? Number.NaN
  );
}

export async function elapsedMs(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** The median of `runs` runs, after a few that are not counted. */
export async function medianMs(runs: number, work: (index: number) => unknown): Promise<number> {
  const warmUps = Math.ceil(runs / 10);
  const times: number[] = [];
  for (let index = 0; index < runs + warmUps; index++) times.push(await elapsedMs(() => work(index)));
  return percentile(times.slice(warmUps), 0.5);
}

/** Does `total` pieces of work, with `callers` of them under way at any time. */
export async function inParallel(
  total: number,
  callers: number,
  work: (index: number, caller: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  await Promise.all(
    Array.from({ length: callers }, async (_, caller) => {
      while (next < total) await work(next++, caller);
    }),
  );
}

/** Pieces of work a second, after a fifth as many that warm the compiler and are not counted. */
export async function perSecond(
  total: number,
  callers: number,
  work: (index: number, caller: number) => Promise<unknown>,
): Promise<number> {
  await inParallel(Math.ceil(total / 5), callers, work);
  return total / ((await elapsedMs(() => inParallel(total, callers, work))) / 1000);
}

export function runNode(host: Host, args: string[], env: NodeJS.ProcessEnv = {}): void {
  const { status, stderr } = spawnSync(process.execPath, args, {
    cwd: host.folder,
    env: { ...host.env, ...env },
    maxBuffer: 2 ** 30,
  });
  if (status !== 0) throw new Error(`${args.join(" ").slice(0, 200)} exited ${status}: ${stderr}`);
}

/** A whole `rig` process, timed turn about with a Node that does nothing, so that both meet the same load. */
export async function commandRow(
  host: Host,
  name: string,
  args: string[],
  options: { times?: number; runs?: number; seat?: string } = {},
): Promise<Row> {
  const empty = host.write("empty.cjs", "");
  const bare: number[] = [];
  const whole: number[] = [];
  for (let run = 0; run < (options.runs ?? 21); run++) {
    bare.push(await elapsedMs(() => runNode(host, [empty])));
    whole.push(
      await elapsedMs(() => runNode(host, [programPath("rig"), ...args], { OPENRIG_SESSION_NAME: options.seat })),
    );
  }
  const versus = { name: "bare Node", value: percentile(bare, 0.5) };
  return {
    name,
    value: percentile(whole, 0.5),
    unit: "ms",
    versus,
    ...(options.times && { target: { atMost: options.times * versus.value } }),
  };
}

/** Runs a section's body with `count` hosts, the first linked to all the others. */
export async function* withHosts(
  count: number,
  database: Database,
  body: (hosts: [Host, Host, ...Host[]]) => AsyncGenerator<Row>,
): AsyncGenerator<Row> {
  const hosts: Host[] = [];
  try {
    while (hosts.length < count) hosts.push(await Host.start({ database }));
    const [first, ...others] = hosts;
    for (const other of others) await first.link(other);
    yield* body([first, others[0] ?? first, ...others.slice(1)]);
  } finally {
    await Promise.all(hosts.map((host) => host.destroy()));
  }
}

/** Boots `count` seats `dev-s0@NAME`, `dev-s1@NAME` and so on. */
export function upMany(host: Host, name: string, count: number, runtime = "stub"): Promise<unknown> {
  return upStubs(
    host,
    name,
    Array.from({ length: count }, (_, index) => ({ id: `s${index}`, runtime })),
  );
}
