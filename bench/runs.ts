import { appendFileSync } from "node:fs";
import type { Client } from "../src/clients/core/client.js";
import { runProcess } from "../src/platform/process/run.js";
import { followRun, readEvents, startRun } from "../test/support/calls.js";
import type { Host } from "../test/support/host.js";
import { elapsedMs, inParallel, medianMs, type Section, withHosts } from "./measure.js";

const STEPS_A_RUN = 10;
const SHELL_STEPS = 200;

/** A workflow of steps that do next to nothing, each of which fills in a template from the one before it. */
export function writeGraph(host: Host, size: number, after: (index: number) => number[]): string {
  const steps = Array.from({ length: size }, (_, index) => {
    const before = after(index).filter((other) => other >= 0);
    const input = before.length > 0 ? `{{ state.steps.s${before[0]}.output }}` : "some words";
    const config = `{ max_words: 5, input: "${input}" }`;
    return `  - { name: s${index}, action: truncate_text, depends_on: [${before.map((n) => `s${n}`)}], config: ${config} }`;
  });
  return host.write(`graph-${size}.yaml`, `steps:\n${steps.join("\n")}\n`);
}

/** The same graph of commands that do nothing, as a workflow and for make. */
function writeShellGraph(host: Host, after: (index: number) => number[]): { workflow: string; makefile: string } {
  const steps = Array.from({ length: SHELL_STEPS }, (_, index) => ({
    name: `s${index}`,
    action: "shell_exec",
    config: { command: "true" },
    depends_on: after(index).flatMap((other) => (other >= 0 ? `s${other}` : [])),
  }));
  const rules = steps.map(({ name, depends_on: before }) => `${name}: ${before.join(" ")}\n\ttrue\n`);
  return {
    workflow: host.write("shell.json", JSON.stringify({ steps })),
    makefile: host.write("Makefile", `all: ${steps.map(({ name }) => name).join(" ")}\n${rules.join("")}`),
  };
}

export const chain = (index: number): number[] => [index - 1];
/** Layers of five, in which each step waits for two of the layer above. */
const lattice = (index: number): number[] => [index - 5, index - 5 - (index % 5) + ((index + 1) % 5)];

export async function runToEnd(client: Client, host: Host, file: string): Promise<void> {
  const run = await followRun(client, await startRun(client, { file, directory: host.folder }));
  if (run.status !== "succeeded") throw new Error(`${file}: ${run.error}`);
}

async function manyRuns(client: Client, host: Host, file: string, count: number): Promise<void> {
  const { cursor } = await startRun(client, { file, directory: host.folder });
  await inParallel(count - 1, 100, () => startRun(client, { file, directory: host.folder }));
  let left = count;
  for await (const { kind } of readEvents(client, {
    after: cursor,
    kinds: ["run.succeeded", "run.failed"],
    follow: true,
  })) {
    if (kind === "run.failed") throw new Error(`a run of ${file} failed`);
    if (--left === 0) return;
  }
}

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const client = host.client({ batch: true });
    const long = writeGraph(host, 500, chain);
    yield {
      name: "a step in a chain of 500, from start to the client's notice",
      value: (await medianMs(9, () => runToEnd(client, host, long))) / 500,
      unit: "ms",
      ...(database === "server" && { target: { atMost: 1.1 } }),
    };

    const short = writeGraph(host, STEPS_A_RUN, chain);
    await manyRuns(client, host, short, 300);
    yield {
      name: `steps over 1,500 runs of ${STEPS_A_RUN}`,
      value: (1500 * STEPS_A_RUN * 1000) / (await elapsedMs(() => manyRuns(client, host, short, 1500))),
      unit: "/s",
      target: { atLeast: 3000 },
    };

    for (const [shape, after] of [
      ["in a chain", chain],
      ["in parallel", () => []],
    ] as const) {
      const { workflow, makefile } = writeShellGraph(host, after);
      const make = (): Promise<unknown> => runProcess(["make", "-j2", "-sf", makefile], { timeoutMs: 60_000 });
      const versus = { name: "make -j2", value: await medianMs(5, make) };
      const value = await medianMs(5, () => runToEnd(client, host, workflow));
      yield {
        name: `${SHELL_STEPS} shell steps ${shape}`,
        value,
        unit: "ms",
        target: { atMost: 5 * versus.value },
        versus,
      };
    }

    const perStep = async (size: number, runs: number): Promise<number> => {
      const file = writeGraph(host, size, lattice);
      const changedAndRun = (): Promise<void> => {
        // So that it is parsed anew.
        appendFileSync(file, "#\n");
        return runToEnd(client, host, file);
      };
      return (await medianMs(runs, changedAndRun)) / size;
    };
    const versus = { name: "one of 50", value: await perStep(50, 21) };
    yield {
      name: "a step in a graph of 5,000, compiling included",
      value: await perStep(5000, 3),
      unit: "ms",
      target: { atMost: 2 * versus.value },
      versus,
    };
  });
