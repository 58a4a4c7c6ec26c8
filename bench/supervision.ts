import { setTimeout as sleep } from "node:timers/promises";
import { rigFile } from "../test/seats/support.js";
import { createItem } from "../test/support/calls.js";
import { type Section, withHosts } from "./measure.js";
import { cpuMs } from "./processes.js";

const SEATS = 50;
const SETTLE_MS = 15_000;
const IDLE_MS = 20_000;

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const members = Array.from({ length: SEATS }, (_, index) => ({ id: `s${index}`, runtime: "stub" }));
    await host.json(["up", host.write("watched.yaml", rigFile("watched", members, { supervise: {} }))]);
    const client = host.client();
    for (const { id } of members) await createItem(client, { destination: `dev-${id}@watched`, body: "Wait." });
    await sleep(SETTLE_MS);
    const pids = [host.pid, Number(host.tmux("display-message", "-p", "#{pid}"))];
    const before = cpuMs(pids);
    await sleep(IDLE_MS);
    yield {
      name: `idle with ${SEATS} supervised seats, each with an item: node and tmux`,
      value: (100 * (cpuMs(pids) - before)) / IDLE_MS,
      unit: "%",
      target: { atMost: 0.2 },
    };
  });
