import type { Log } from "../../base/log.js";
import { installHomeCommands } from "../../platform/process/home-commands.js";
import type { Store } from "../../platform/store/store.js";
import { TmuxServer } from "../../platform/tmux/server.js";
import type { Mesh } from "../hosts/mesh.js";
import { Layouts } from "../layouts/layouts.js";
import { type AgentServers, Launcher } from "./launcher.js";
import { Lifecycle } from "./lifecycle.js";
import { Overview } from "./overview.js";
import { type AgentRuntimes, allRuntimes } from "./runtimes/registry.js";
import { SeatMonitor } from "./seat-monitor.js";
import { SeatRegistry } from "./seat-registry.js";
import { Worktrees } from "./worktrees/worktrees.js";

export interface SeatsOptions {
  home: string;
  hostId: string;
  store: Store;
  mesh: Mesh;
  log: Log;
  seatToken(seat: string): string;
  agentRuntimes: AgentRuntimes;
  agentServers: AgentServers;
}

export interface Seats {
  /** The `SeatDirectory` of this host. */
  registry: SeatRegistry;
  layouts: Layouts;
  monitor: SeatMonitor;
  lifecycle: Lifecycle;
  overview: Overview;
  worktrees: Worktrees;
  tmux: TmuxServer;
  /** Leaves the seats running. */
  close(): Promise<void>;
}

export async function openSeats(options: SeatsOptions): Promise<Seats> {
  const { home, hostId, store, mesh, log, seatToken, agentRuntimes, agentServers } = options;
  const tmux = new TmuxServer(home, (err) => log.error({ err }, "a tmux command failed"));
  const layouts = new Layouts(store, mesh, log);
  await layouts.load();
  const registry = new SeatRegistry(home, store, tmux, log, allRuntimes(agentRuntimes), layouts);
  const monitor = new SeatMonitor(registry, store, log);
  const overview = new Overview(hostId, registry, monitor, tmux);
  const worktrees = new Worktrees(home);
  const launcher = new Launcher(home, hostId, tmux, registry, worktrees, seatToken, agentServers, log);
  const lifecycle = new Lifecycle(registry, launcher, overview, worktrees);
  try {
    // Seats that outlived the last node, and the service, follow this build.
    installHomeCommands(home);
  } catch (err) {
    log.warn({ err }, "the home's commands could not be written");
  }
  await registry.load();
  await monitor.start();
  const close = (): Promise<void> => {
    monitor.stop();
    registry.close();
    return tmux.close();
  };
  return { registry, layouts, monitor, lifecycle, overview, worktrees, tmux, close };
}
