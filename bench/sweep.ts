import { randomUUID } from "node:crypto";
import { Client as McpClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { formatBytes, MIB } from "../src/api/limits.js";
import { programPath } from "../src/base/programs.js";
import { connect, type Rig } from "../src/clients/library/library.js";
import { githubHeaders } from "../test/triggers/support.js";
import { BODY, type Row, type Section } from "./measure.js";
import { SCALE, SEAT, type Sites, TRIGGER, type Trial, turnAbout, withSizes } from "./sizes.js";
import { libraryCalls, mcpCalls } from "./sweep-calls.js";
import { commands } from "./sweep-commands.js";
import { coverageFaults } from "./sweep-coverage.js";
import { sweepPages } from "./sweep-pages.js";
import { clone, fillIn, perSite } from "./sweep-subjects.js";

/** Runs of each, after which the median is taken. */
const RUNS = { command: 3, call: 10, slow: 3 };
const BODY_BYTES = { command: [20, MIB], call: [20, 65_536, MIB] };

/** Calls that are made as `SEAT`. A person makes the others. */
const AS_SEAT = /^(rig|library) (whoami|send|broadcast|queue(?!.resolve)|chatroom|state|merge \$)/;
/** They start or end programs. */
const SLOW =
  /^\w+ (up|down|restart|merge |move|pipelines|mcp|host.add|notify|runs.cancel)|\$(COMMITTED|WITH_CHANGE|CLONE)/;
/** They leave the host other than it was, so they are timed once, at the end. */
const ONCE = /^rig (host rm|backup|daemon st(op|art))/;

interface Entry {
  name: string;
  bytes: number;
  runs: number;
  trial: Trial;
}

/** Whatever takes or gives a body is timed with each size of it. */
function sized(name: string, kind: keyof typeof BODY_BYTES, trial: (bytes: number) => Trial): Entry[] {
  const runs = ONCE.test(name) || SCALE === 0 ? 1 : RUNS[SLOW.test(name) ? "slow" : kind];
  if (!/\$BODY|\$JSON|\$TASK|queue.show/.test(name)) return [{ name, bytes: 0, runs, trial: trial(BODY.length) }];
  return BODY_BYTES[kind].map((bytes) => ({
    name: `${name}, ${formatBytes(bytes)}`,
    bytes,
    runs: bytes < MIB ? runs : Math.min(runs, RUNS.slow),
    trial: trial(bytes),
  }));
}

/** Arguments in brief. */
function brief(args: unknown): string {
  const text = JSON.stringify(args)
    .replaceAll(BODY, "…")
    .replace(/["{}[\]]/g, "");
  return text.length > 200 ? "…" : text.replaceAll(",", " ");
}

function commandEntries(): Entry[] {
  return commands.flatMap((line) =>
    sized(`rig ${line}`, "command", (bytes) => async (site) => {
      const args = await fillIn(site, line.split(" "), bytes);
      const env = AS_SEAT.test(`rig ${line}`) ? { OPENRIG_SESSION_NAME: SEAT } : {};
      const cwd = line === "merge pull" ? clone(site) : site.host.folder;
      // Not `runNode`, which would keep the stand-in peers of this process from answering.
      return async () => {
        const { code, stderr } = await site.host.rig(args, { env, cwd });
        if (code !== 0) throw new Error(`exited ${code}: ${stderr}`);
      };
    }),
  );
}

const agentOf = perSite(async ({ host, cleanUps }) => {
  const agent = new McpClient({ name: "bench", version: "1" });
  cleanUps.push(() => agent.close());
  const env = { ...host.env, OPENRIG_SESSION_NAME: SEAT };
  const args = [programPath("rig"), "mcp", "serve"];
  await agent.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  return agent;
});

function mcpEntries(): Entry[] {
  return mcpCalls.flatMap(([tool, input]) =>
    sized(`mcp ${tool} ${brief(input)}`, "call", (bytes) => async (site) => {
      const [agent, call] = [await agentOf(site), { name: `rig_${tool}`, arguments: await fillIn(site, input, bytes) }];
      return async () => {
        const { isError, content } = await agent.callTool(call);
        if (isError) throw new Error(JSON.stringify(content));
      };
    }),
  );
}

const librariesOf = perSite(({ host, cleanUps }) => {
  const [seat, person] = [SEAT, undefined].map((name) => connect({ env: { ...host.env, OPENRIG_SESSION_NAME: name } }));
  cleanUps.push(seat.close, person.close);
  return { seat, person };
});

async function callMethod(rig: Rig, path: string, args: unknown[]): Promise<void> {
  if (path === "work") return (await rig.work(String(args[0]), () => {})).stop();
  const [first = "", second] = path.split(".");
  const group = second ? Reflect.get(rig, first) : rig;
  const result = await group[second ?? first](...args);
  if (result?.[Symbol.asyncIterator]) for await (const _ of result);
}

function libraryEntries(): Entry[] {
  return libraryCalls.flatMap(([path, ...args]) => {
    const name = `library ${path} ${brief(args)}`;
    return sized(name, "call", (bytes) => async (site) => {
      const [rig, filled] = [
        librariesOf(site)[AS_SEAT.test(name) ? "seat" : "person"],
        await fillIn(site, args, bytes),
      ];
      return () => callMethod(rig, path, filled);
    });
  });
}

function webhookEntries(): Entry[] {
  return sized("webhook that makes an item", "call", () => ({ host }) => async () => {
    const body = JSON.stringify({ text: randomUUID() });
    const request = { method: "POST", body, headers: githubHeaders(TRIGGER.secret, body) };
    const response = await fetch(`${host.url}/hooks/jobs/${TRIGGER.id}`, request);
    const answer = await response.text();
    if (!response.ok) throw new Error(answer);
  });
}

/** A real peer and large bodies come after the pages, or every list would ask that peer, and be of large bodies. */
function isLate({ name, bytes }: Entry): boolean {
  return bytes > BODY.length || name.includes("$NEIGHBOUR") || ONCE.test(name);
}

/** `only` picks entries by name. One that fails does not stop the others. */
async function* sweep(sites: Sites, only: RegExp): AsyncGenerator<Row> {
  const entries = [...libraryEntries(), ...mcpEntries(), ...webhookEntries(), ...commandEntries()];
  const chosen = entries.filter(({ name }) => only.test(name));
  const failures: string[] = [];
  async function* time(some: Entry[]): AsyncGenerator<Row> {
    for (const { name, runs, trial } of some) {
      const row = await turnAbout(sites, name, runs, trial).catch((error) => void failures.push(`${name}: ${error}`));
      if (row) yield row;
    }
  }
  const turn = ({ name, bytes }: Entry): number => (ONCE.test(name) ? Number.MAX_SAFE_INTEGER : bytes);
  yield* time(chosen.filter((entry) => !isLate(entry)));
  yield* sweepPages(sites, only, failures);
  yield* time(chosen.filter(isLate).sort((a, b) => turn(a) - turn(b)));
  if (failures.length > 0) throw new Error(`Some cases failed:\n${failures.join("\n")}`);
}

/** Gives each row as it comes, and then again those that are over twice the empty host's, worst first. */
async function* withSummary(rows: AsyncGenerator<Row>): AsyncGenerator<Row> {
  const ratio = ({ value, versus }: Row): number => value / ([versus].flat()[0]?.value ?? value);
  const all: Row[] = [];
  for await (const row of rows) {
    all.push(row);
    yield row;
  }
  for (const most of [1.5, 2]) {
    const value = all.filter((row) => ratio(row) <= most).length;
    yield { name: `within ${most}× the empty host, of ${all.length}`, value, unit: "cases" };
  }
  yield* all.filter((row) => ratio(row) > 2).sort((a, b) => ratio(b) - ratio(a));
}

export const section: Section = (database) => {
  const faults = coverageFaults();
  if (faults.length > 0) throw new Error(`In bench/sweep-coverage.ts:\n${faults.join("\n")}`);
  return withSizes(database, (sites) => withSummary(sweep(sites, new RegExp(process.env.SWEEP ?? "."))));
};
