import { Client as McpClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { formatBytes, MIB } from "../src/api/limits.js";
import { programPath } from "../src/base/programs.js";
import { connect, type Rig } from "../src/clients/library/library.js";
import { BODY, type Row, type Section } from "./measure.js";
import { SEAT, type Site, type Sites, type Trial, turnAbout, withSizes } from "./sizes.js";
import { libraryCalls, mcpCalls } from "./sweep-calls.js";
import { commands, OPERATOR_COMMANDS, SLOW_COMMANDS } from "./sweep-commands.js";
import { fillIn } from "./sweep-subjects.js";

const BODY_BYTES = [20, 2000, 65_536, MIB];
/** Runs of each, after which the median is taken. */
const RUNS = { cli: 5, mcp: 15, library: 15 };

interface Entry {
  name: string;
  bytes: number;
  runs: number;
  trial: Trial;
}

/** Whatever takes or gives a body is timed with each size of it. */
function sized(name: string, spec: unknown, runs: number, trial: (bytes: number) => Trial): Entry[] {
  if (!/\$BODY|\$JSON|show/.test(name + JSON.stringify(spec)))
    return [{ name, bytes: BODY.length, runs, trial: trial(BODY.length) }];
  return BODY_BYTES.map((bytes) => ({
    name: `${name}, ${formatBytes(bytes)}`,
    bytes,
    runs: bytes < MIB ? runs : 3,
    trial: trial(bytes),
  }));
}

/** Large bodies come late, or every list after them would be of large bodies. */
function turn({ name, bytes }: Entry): number {
  return SLOW_COMMANDS.test(name) ? Number.MAX_SAFE_INTEGER : Math.max(bytes, BODY.length);
}

function commandEntries(): Entry[] {
  return commands.flatMap((line) => {
    const [name, words] = [`rig ${line}`, line.split(" ")];
    return sized(name, words, SLOW_COMMANDS.test(name) ? 1 : RUNS.cli, (bytes) => async (site) => {
      const args = await fillIn(site, words, bytes);
      const env = OPERATOR_COMMANDS.test(name) ? {} : { OPENRIG_SESSION_NAME: SEAT };
      // Not `runNode`, which would keep the stand-in peers of this process from answering.
      return async () => {
        const { code, stderr } = await site.host.rig(args, { env });
        if (code !== 0) throw new Error(`${name} exited ${code}: ${stderr}`);
      };
    });
  });
}

function mcpEntries(agents: Map<Site, McpClient>): Entry[] {
  return mcpCalls.flatMap(([tool, input]) =>
    sized(`mcp ${tool} ${Object.keys(input)}`, input, RUNS.mcp, (bytes) => async (site) => {
      const call = { name: `rig_${tool}`, arguments: await fillIn(site, input, bytes) };
      return async () => {
        const answer = await agents.get(site)?.callTool(call);
        if (answer?.isError) throw new Error(`${tool}: ${JSON.stringify(answer.content)}`);
      };
    }),
  );
}

function libraryEntries(rigs: Map<Site, Rig>): Entry[] {
  return libraryCalls.flatMap(([name, subject, call]) =>
    sized(`library ${name}`, subject, RUNS.library, (bytes) => async (site) => {
      const [rig, filled] = [rigs.get(site), await fillIn(site, subject, bytes)];
      return () => rig && call(rig, filled);
    }),
  );
}

/** `only` picks entries by name. */
export async function* sweep(sites: Sites, only = /./): AsyncGenerator<Row> {
  const agents = new Map<Site, McpClient>();
  const rigs = new Map<Site, Rig>();
  const rows = [];
  try {
    for (const site of sites) {
      const env = { ...site.host.env, OPENRIG_SESSION_NAME: SEAT };
      const agent = new McpClient({ name: "bench", version: "1" });
      agents.set(site, agent);
      rigs.set(site, connect({ env }));
      const args = [programPath("rig"), "mcp", "serve"];
      await agent.connect(new StdioClientTransport({ command: process.execPath, args, env }));
    }
    const entries = [...libraryEntries(rigs), ...mcpEntries(agents), ...commandEntries()];
    for (const { name, runs, trial } of entries.sort((a, b) => turn(a) - turn(b))) {
      if (only.test(name)) rows.push(await turnAbout(sites, name, runs, trial));
    }
  } finally {
    await Promise.all([...agents.values(), ...rigs.values()].map((each) => each.close()));
    yield* rows.sort((a, b) => b.value / b.versus.value - a.value / a.versus.value);
  }
}

export const section: Section = (database) =>
  withSizes(database, (sites) => sweep(sites, new RegExp(process.env.SWEEP ?? ".")));
