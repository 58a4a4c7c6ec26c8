import { startNode } from "../src/clients/core/start-node.js";
import { Host } from "../test/support/host.js";
import { elapsedMs, percentile, type Row, type Section, upMany, withHosts } from "./measure.js";
import { idlePercent, memoryMb } from "./processes.js";

async function* firstCommand(): AsyncGenerator<Row> {
  const [times, peaks]: number[][] = [[], []];
  for (let run = 0; run < 5; run++) {
    const host = await Host.create({ database: "fresh" });
    times.push(await elapsedMs(() => host.start()));
    peaks.push(memoryMb(host.pid, "VmHWM"));
    await host.destroy();
  }
  yield { name: "first command in a new home", value: percentile(times, 0.5), unit: "ms", target: { atMost: 800 } };
  yield { name: "the node's peak memory for it", value: Math.max(...peaks), unit: "MB", target: { atMost: 400 } };
}

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const onServer = database === "server";
    if (!onServer) yield* firstCommand();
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

    const tmuxPid = Number(host.tmux("display-message", "-p", "#{pid}"));
    const pids = [...new Set([tmuxPid, ...host.processes()])];
    yield {
      name: "idle with 50 seats: node, its children and tmux",
      value: await idlePercent(pids),
      unit: "%",
      target: { atMost: 0.2 },
    };
    yield {
      name: "node memory, idle",
      value: memoryMb(host.pid),
      unit: "MB",
      target: { atMost: onServer ? 120 : 150 },
    };
  });
