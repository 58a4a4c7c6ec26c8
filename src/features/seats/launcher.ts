import { existsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import type { Environment } from "../../api/environment.js";
import { messageOf, RigError } from "../../api/errors.js";
import type { SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import { ensure, indexBy } from "../../base/collections.js";
import { installHomeCommands } from "../../platform/process/home-commands.js";
import { followSshAgent } from "../../platform/process/ssh-agent.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import { seatEnvironment } from "./environment.js";
import type { LaunchRequest } from "./runtimes/runtime.js";
import type { Seat } from "./seat.js";
import type { SeatRegistry } from "./seat-registry.js";
import type { Occasion, RigPlan, SeatPlan } from "./spec/plan.js";
import type { Placement } from "./worktrees.js";

const START_TIMEOUT_MS = 120_000;

export function seatChange({ name, runtime }: SeatPlan, outcome: string, detail?: string): SeatChange {
  return { sessionName: name, runtime, outcome, detail };
}

/** Fills in the templates of a rig's MCP servers, which is the work of a layer above this one. */
export type AgentServers = (rig: RigPlan, env: Environment) => RigPlan["mcpServers"];

/** Starts and stops seats' programs. It stores nothing. */
export class Launcher {
  constructor(
    private readonly home: string,
    private readonly tmux: TmuxServer,
    private readonly registry: SeatRegistry,
    private readonly seatToken: (seat: string) => string,
    private readonly agentServers: AgentServers,
  ) {}

  /** Throws if the seat could not be started. A worktree that is yet to be made is judged by its repository. */
  prepare(rig: RigPlan, { seat, repository }: Placement, occasion: Occasion, caller: NodeJS.ProcessEnv): LaunchRequest {
    const cwd = repository && !existsSync(seat.cwd) ? repository : seat.cwd;
    // tmux would quietly start the program in another folder.
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new RigError("file_not_found", `${seat.cwd}, the folder of ${seat.name}, does not exist.`, "Create it.");
    }
    const env = seatEnvironment(caller, seat, { home: this.home, token: this.seatToken(seat.name) });
    const filled = seat.runtime in AGENT_CLIS ? { ...rig, mcpServers: this.agentServers(rig, env) } : rig;
    const request = { home: this.home, rig: filled, seat, env, occasion };
    this.registry.runtimes[seat.runtime].check({ ...request, seat: { ...seat, cwd } });
    return request;
  }

  /** Lets running seats, too, reach the SSH agent of the caller's login. */
  followLogin(caller: NodeJS.ProcessEnv): void {
    followSshAgent(this.home, caller);
  }

  /** Starts stopped seats all at once, but for those that an edge puts after another. One failure stops no other seat. */
  async start(requests: LaunchRequest[]): Promise<SeatChange[]> {
    if (requests.length === 0) return [];
    installHomeCommands(this.home);
    for (const { seat } of requests) this.registry.requireSeat(seat.name).intend("starting");
    const byName = indexBy(requests, ({ seat }) => seat.name);
    const launches = new Map<LaunchRequest, Promise<SeatChange>>();
    const launch = (request: LaunchRequest): Promise<SeatChange> =>
      ensure(launches, request, async () => {
        await Promise.all(request.seat.launchAfter.flatMap((name) => byName.get(name) ?? []).map(launch));
        return this.startOne(request);
      });
    return Promise.all(requests.map(launch));
  }

  async stop(seats: Seat[], intent: "stopped" | "starting" = "stopped"): Promise<void> {
    for (const seat of seats) seat.intend(intent);
    await this.tmux.remove(seats.flatMap((seat) => seat.pane ?? []));
    for (const seat of seats) seat.pane = undefined;
  }

  /** Drops what was kept for a stopped seat's next launch. */
  forget(seat: SeatPlan): void {
    // It may have had another runtime before its present one.
    for (const runtime of Object.values(this.registry.runtimes)) runtime.forget?.(this.home, seat.name);
  }

  private async startOne(request: LaunchRequest): Promise<SeatChange> {
    const { seat: plan, occasion } = request;
    const seat = this.registry.requireSeat(plan.name);
    try {
      const { resumed, note, ...program } = await this.registry.runtimes[plan.runtime].launch(request);
      const pane = await this.tmux.open({ ...program, name: plan.name, cwd: plan.cwd, label: occasion });
      await Promise.race([seat.occupy(pane), sleep(START_TIMEOUT_MS, undefined, { ref: false })]);
      const asking = plan.runtime in AGENT_CLIS && (await seat.activity()) === "needs_input";
      if (!pane.alive) {
        const anew = resumed ? `, and \`rig restart ${plan.name} --fresh\` to give up its conversation` : "";
        return seatChange(plan, "failed", `it ${pane.ending}; see \`rig capture ${plan.name}\`${anew}`);
      }
      const details = [note ?? [], asking ? `it waits for your answer: run \`rig attach ${plan.name}\`` : []].flat();
      return seatChange(plan, resumed ? "resumed" : "fresh", details.join("; ") || undefined);
    } catch (error) {
      seat.intend("up");
      return seatChange(plan, "failed", messageOf(error));
    }
  }
}
