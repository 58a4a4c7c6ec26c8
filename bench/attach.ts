import { setTimeout as sleep } from "node:timers/promises";
import { programPath } from "../src/base/programs.js";
import { PseudoTerminal } from "../src/platform/process/pseudo-terminal.js";
import type { Host } from "../test/support/host.js";
import { upStubs } from "../test/support/seats.js";
import { elapsedMs, percentile, type Section, withHosts } from "./measure.js";

const SEAT = "dev-main@echo";
const KEYS = 300;
const PAUSE_MS = 10;
let nextKey = 0x4e00;

/** From a key on the terminal that runs `rig attach`, until that terminal is told to show it. */
async function echoMs(from: Host, target: string): Promise<number> {
  const argv = [process.execPath, programPath("rig"), "attach", target];
  const terminal = await PseudoTerminal.open(argv, { ...from.env, TERM: "xterm-256color" }, { columns: 120, rows: 40 });
  const chunks = terminal.output[Symbol.asyncIterator]();
  async function shown(text: string): Promise<void> {
    for (let next = await chunks.next(); !next.value.includes(text); next = await chunks.next());
  }
  try {
    await shown(SEAT);
    const times: number[] = [];
    for (let index = 0; index < KEYS; index++) {
      // No two keys are the same, so a redraw is not taken for an echo.
      const key = String.fromCodePoint(nextKey++);
      await sleep(PAUSE_MS);
      times.push(await elapsedMs(() => Promise.all([terminal.write(Buffer.from(key)), shown(key)])));
    }
    return percentile(times, 0.5);
  } finally {
    terminal.close();
  }
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([laptop, server]) {
    await server.json(["host", "allow", laptop.id, "manage"]);
    await upStubs(server, "echo", [{ id: "main", command: ["sh", "-c", "stty raw -echo; exec cat"] }]);
    const versus = { name: "a local attach", value: await echoMs(server, SEAT) };
    const value = await echoMs(laptop, `${SEAT}@${server.id}`);
    yield {
      name: "a key's echo under a remote rig attach",
      value,
      unit: "ms",
      versus,
      target: { atMost: versus.value + 5 },
    };
  });
