// npm run bench [SECTION…] [embedded|server]
import { cpus } from "node:os";
import { prepareShared } from "../test/support/shared.js";
import { type Database, figure, type Row, type Section } from "./measure.js";

const SECTIONS: Record<string, () => Promise<{ section: Section }>> = {
  cli: () => import("./cli.js"),
  send: () => import("./send.js"),
  attachments: () => import("./attachments.js"),
  branches: () => import("./branches.js"),
  merges: () => import("./merges.js"),
  attach: () => import("./attach.js"),
  moves: () => import("./moves.js"),
  queue: () => import("./queue.js"),
  reads: () => import("./reads.js"),
  runs: () => import("./runs.js"),
  jobs: () => import("./jobs.js"),
  workers: () => import("./workers.js"),
  backlog: () => import("./backlog.js"),
  node: () => import("./node.js"),
  supervision: () => import("./supervision.js"),
  prompts: () => import("./prompts.js"),
  notify: () => import("./notify.js"),
  ui: () => import("./ui.js"),
  fleet: () => import("./fleet.js"),
  growth: () => import("./growth.js"),
  usage: () => import("./usage.js"),
  sweep: () => import("./sweep.js"),
};
/** Run only when named. */
const OPT_IN = ["sweep"];

function line({ name, value, unit, target, versus, parts = [] }: Row): string {
  const met = target && ("atMost" in target ? value <= target.atMost : value >= target.atLeast);
  const goal =
    target &&
    `${met ? "met" : "MISSED"}: ${"atMost" in target ? `≤ ${figure(target.atMost)}` : `≥ ${figure(target.atLeast)}`}`;
  const ratios = [versus ?? []]
    .flat()
    .map((other) => `${figure(value / other.value)}× ${other.name} (${figure(other.value)})`);
  const shares = parts.filter((part) => part.value >= value / 100).map((part) => `${part.name} ${figure(part.value)}`);
  return `  ${name.padEnd(58)}${figure(value).padStart(8)} ${unit.padEnd(5)} ${(goal ?? "").padEnd(17)} ${[...ratios, ...shares].join(", ")}`.trimEnd();
}

const words = process.argv.slice(2);
const databases: Database[] = ["embedded", "server"];
const unknown = words.find((word) => !(word in SECTIONS) && !databases.some((database) => database === word));
if (unknown) throw new Error(`"${unknown}" is neither a database nor one of: ${Object.keys(SECTIONS).join(", ")}`);

function chosen<T extends string>(all: T[]): T[] {
  const named = all.filter((name) => words.includes(name));
  return named.length > 0 ? named : all.filter((name) => !OPT_IN.includes(name));
}

const cleanUp = await prepareShared();
try {
  console.log(
    `Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}. Commits are synced; bodies are 200 bytes unless named.`,
  );
  for (const name of chosen(Object.keys(SECTIONS))) {
    const { section } = await SECTIONS[name]();
    for (const database of chosen(databases)) {
      if (database === "server" && !process.env.RIG_TEST_POSTGRES) continue;
      let heading = `\n${name}, ${database}\n`;
      for await (const row of section(database)) {
        console.log(heading + line(row));
        heading = "";
      }
    }
  }
} finally {
  await cleanUp();
}
