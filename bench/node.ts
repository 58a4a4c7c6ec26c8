import { setTimeout as sleep } from "node:timers/promises";
import { startNode } from "../src/clients/core/start-node.js";
import { elapsedMs, percentile, type Section, upMany, withHosts } from "./measure.js";
import { cpuMs, memoryMb } from "./processes.js";

const SETTLE_MS = 20_000;
const IDLE_MS = 20_000;

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const onServer = database === "server";
    const starts: number[] = [];
    for (let run = 0; run < 7; run++) {
      await host.stop();
      starts.push(await elapsedMs(() => startNode(host.home, host.env, "serve")));
    }
    await host.start();
    yield {
      name: "node start on an existing database",
      value: percentile(starts, 0.5),
      unit: "ms",
      target: { atMost: onServer ? 400 : 1000 },
    };

    yield {
      name: "rig up, 50 terminal seats",
      value: await elapsedMs(() => upMany(host, "idle", 50, "terminal")),
      unit: "ms",
      target: { atMost: 1200 },
    };

    await sleep(SETTLE_MS);
    const tmuxPid = Number(host.tmux("display-message", "-p", "#{pid}"));
    const pids = [...new Set([tmuxPid, ...host.processes()])];
    const before = cpuMs(pids);
    await sleep(IDLE_MS);
    yield {
      name: "idle with 50 seats: node, its children and tmux",
      value: (100 * (cpuMs(pids) - before)) / IDLE_MS,
      unit: "%",
      target: { atMost: 1 },
    };
    yield {
      name: "node memory, idle",
      value: memoryMb(host.pid),
      unit: "MB",
      target: { atMost: onServer ? 120 : 300 },
    };
  });
