import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import type { Environment } from "../../api/environment.js";
import { messageOf, RigError } from "../../api/errors.js";
import type { SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import { ensure, indexBy } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { endProcesses, LAUNCH_VARIABLE } from "../../platform/process/end-processes.js";
import { installHomeCommands } from "../../platform/process/home-commands.js";
import { followSshAgent } from "../../platform/process/ssh-agent.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import { seatEnvironment } from "./environment.js";
import { LaunchRecords } from "./launch-records.js";
import { teamOf } from "./part.js";
import type { Launch, LaunchRequest } from "./runtimes/runtime.js";
import type { Seat } from "./seat.js";
import type { SeatRegistry } from "./seat-registry.js";
import type { Occasion, RigPlan, SeatPlan } from "./spec/plan.js";
import { policyOf } from "./spec/supervision.js";
import type { Worktrees } from "./worktrees/worktrees.js";

const START_TIMEOUT_MS = 120_000;

export function seatChange({ name, runtime }: SeatPlan, outcome: string, ...details: string[]): SeatChange {
  return { sessionName: name, runtime, outcome, detail: details.join("; ") || undefined };
}

/** Fills in the templates of a rig's MCP servers, which is the work of a layer above this one. */
export type AgentServers = (rig: RigPlan, env: Environment) => RigPlan["mcpServers"];

/** Starts and stops seats' programs. It writes nothing to the database. */
export class Launcher {
  /** By seat: the environment of whoever last started it. It holds keys, so it is kept nowhere else. */
  readonly callers = new Map<string, NodeJS.ProcessEnv>();
  private readonly records: LaunchRecords;
  private readonly recorded = new WeakSet<Pane>();
  /** The MCP servers of each request, before their templates were filled in. */
  private readonly writtenServers = new WeakMap<LaunchRequest, string>();
  private readonly launched = new WeakMap<Pane, { env: SeatPlan["env"]; servers: string | undefined }>();
  /** By rig, for the start that is under way. */
  private readonly setups = new Map<string, AbortController>();

  constructor(
    private readonly home: string,
    private readonly hostId: string,
    private readonly tmux: TmuxServer,
    private readonly registry: SeatRegistry,
    private readonly worktrees: Worktrees,
    private readonly seatToken: (seat: string) => string,
    private readonly agentServers: AgentServers,
    private readonly log: Log,
  ) {
    this.records = new LaunchRecords(home, log);
    registry.on("change", (name) => this.recordPane(name));
  }

  /** Whether a start of this seat has ever succeeded. */
  hasRun(name: string): boolean {
    const seat = this.registry.seat(name);
    return seat !== undefined && !seat.plan.awaited && !this.records.neverStarted(name);
  }

  /** Names what differs between a running seat and its file, of the values that are kept out of the database. */
  async changedValues({ plan, pane }: Seat, rig: RigPlan, wanted: SeatPlan): Promise<string[]> {
    const names = [...new Set([...Object.keys(plan.env), ...Object.keys(wanted.env)])];
    const launched = pane && this.launched.get(pane);
    // Of a seat that outlived the node that started it, only tmux knows the values.
    const before = launched?.env ?? (names.length > 0 ? await pane?.environment().catch(() => undefined) : undefined);
    const now = launched ? wanted.env : seatEnvironment({}, wanted, { home: this.home, token: "" });
    const differs = (name: string): boolean =>
      !(name in plan.env && name in wanted.env) || (before !== undefined && before[name] !== now[name]);
    const servers = launched && plan.runtime in AGENT_CLIS && launched.servers !== JSON.stringify(rig.mcpServers);
    return [...names.filter(differs).map((name) => `the variable ${name}`), ...(servers ? ["MCP servers"] : [])];
  }

  hasRunHere(name: string): boolean {
    return this.hasRun(name) && this.records.wasLaunched(name);
  }

  /** Throws if the seat could not be started. A worktree that is yet to be made is judged by its repository. */
  prepare(rig: RigPlan, seat: SeatPlan, occasion: Occasion, caller: NodeJS.ProcessEnv): LaunchRequest {
    const cwd = seat.repository && !existsSync(seat.cwd) ? seat.repository : seat.cwd;
    // tmux would quietly start the program in another folder.
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new RigError("file_not_found", `${seat.cwd}, the folder of ${seat.name}, does not exist.`, "Create it.");
    }
    const env = seatEnvironment(caller, seat, { home: this.home, token: this.seatToken(seat.name) });
    const filled = seat.runtime in AGENT_CLIS ? { ...rig, mcpServers: this.agentServers(rig, env) } : rig;
    const team = teamOf(rig, this.registry.layouts.get(rig.name), this.hostId);
    const request = { home: this.home, hostId: this.hostId, rig: filled, team, seat, env, occasion };
    this.writtenServers.set(request, JSON.stringify(rig.mcpServers));
    // A setup may install the program, such as `.venv/bin/python`, so that is checked after it.
    const checkLater = seat.command?.[0]?.includes("/") && this.worktrees.isSetupDue(seat);
    if (!checkLater) this.registry.runtimes[seat.runtime].check({ ...request, seat: { ...seat, cwd } });
    return request;
  }

  /** Lets running seats, too, reach the SSH agent of the caller's login. */
  followLogin(caller: NodeJS.ProcessEnv): void {
    followSshAgent(this.home, caller);
  }

  /**
   * Starts stopped seats all at once, but for those that an edge puts after another. One failure stops no other seat.
   * `isNew` says which have never run, and `notes` are added to the seats' results.
   */
  async start(
    rig: string,
    requests: LaunchRequest[],
    isNew: (seat: SeatPlan) => boolean,
    notes: Map<string, string[]>,
  ): Promise<SeatChange[]> {
    if (requests.length === 0) return [];
    // The server starts while the records are written. If it cannot, each seat's start says so.
    this.tmux.run().catch(() => {});
    installHomeCommands(this.home);
    for (const { seat } of requests) {
      this.registry.requireSeat(seat.name).intend("starting");
      if (isNew(seat)) this.records.setNeverStarted(seat.name, true);
    }
    const setups = new AbortController();
    this.setups.set(rig, setups);
    const byName = indexBy(requests, ({ seat }) => seat.name);
    const launches = new Map<LaunchRequest, Promise<SeatChange>>();
    const launch = (request: LaunchRequest): Promise<SeatChange> =>
      ensure(launches, request, async () => {
        await Promise.all(request.seat.launchAfter.flatMap((name) => byName.get(name) ?? []).map(launch));
        return this.startOne(request, [...(notes.get(request.seat.name) ?? [])], setups.signal);
      });
    return Promise.all(requests.map(launch)).finally(() => this.setups.delete(rig));
  }

  /** Ends the rig's worktree setups, for which a stop would otherwise wait. */
  interrupt(rig: string): void {
    this.setups.get(rig)?.abort(new Error("the rig was stopped"));
  }

  /** Ends all that the seats started, also what has outlived its pane, the tmux server or the last node. */
  async stop(seats: Seat[], intent: "stopped" | "starting" = "stopped"): Promise<void> {
    for (const seat of seats) seat.intend(intent);
    const orphans = seats.flatMap(({ plan, pane }) =>
      this.records.ids(plan.name).filter((id) => id !== pane?.row.launchId),
    );
    await this.tmux.remove(seats.flatMap((seat) => seat.pane ?? []));
    if (orphans.length > 0) await endProcesses(orphans.map((launchId) => ({ launchId })));
    for (const seat of seats) {
      seat.pane = undefined;
      this.records.clearIds(seat.plan.name);
    }
  }

  /** Clears up after stopped seats that no longer exist, and says which of their worktrees stay. */
  async forget(seats: SeatPlan[], rigFolder: string): Promise<string[]> {
    const kept: string[] = [];
    for (const seat of seats) {
      this.records.forget(seat.name);
      this.callers.delete(seat.name);
      // It may have had another runtime before its present one.
      for (const runtime of Object.values(this.registry.runtimes)) runtime.forget?.(this.home, seat.name);
      kept.push(...(await this.worktrees.remove(seat, rigFolder)));
    }
    return kept;
  }

  /** Panes that were found running are recorded too, whichever build started them. */
  private recordPane(name: string): void {
    const seat = this.registry.seat(name);
    const pane = seat?.pane;
    if (!pane || this.recorded.has(pane)) return;
    this.recorded.add(pane);
    if (pane.adopted && policyOf(seat.plan).restart !== "never") {
      // Now, because a restart may be for the death of tmux itself.
      pane.environment().then(
        (env) => this.callers.has(name) || this.callers.set(name, env),
        (err) => this.log.warn({ err, seat: name }, "a seat's environment could not be read"),
      );
    }
    this.records.addId(name, pane.row.launchId);
    if (pane.adopted && pane.alive) this.records.setNeverStarted(name, false);
  }

  private async prepareWorktree(request: LaunchRequest, signal: AbortSignal): Promise<string[]> {
    const { seat, env } = request;
    const launchId = randomUUID();
    this.records.addId(seat.name, launchId);
    const notes = await this.worktrees.prepare(seat, { ...env, [LAUNCH_VARIABLE]: launchId }, signal);
    this.registry.runtimes[seat.runtime].check(request);
    return notes;
  }

  private async startOne(request: LaunchRequest, notes: string[], signal: AbortSignal): Promise<SeatChange> {
    const { seat: plan, occasion } = request;
    const seat = this.registry.requireSeat(plan.name);
    let launch: Launch | undefined;
    try {
      if (plan.repository) notes.push(...(await this.prepareWorktree(request, signal)));
      launch = await this.registry.runtimes[plan.runtime].launch(request);
      const { resumed, note, undo, ...program } = launch;
      const pane = await this.tmux.open({ ...program, name: plan.name, cwd: plan.cwd, label: occasion, watched: true });
      this.launched.set(pane, { env: plan.env, servers: this.writtenServers.get(request) });
      await Promise.race([seat.occupy(pane), sleep(START_TIMEOUT_MS, undefined, { ref: false })]);
      const asking = plan.runtime in AGENT_CLIS && (await seat.activity()) === "needs_input";
      if (!pane.alive) {
        undo?.();
        const kept = resumed ? ["its conversation is kept for the next start"] : [];
        return seatChange(plan, "failed", `it ${pane.ending}; see \`rig capture ${plan.name}\``, ...kept, ...notes);
      }
      this.records.setNeverStarted(plan.name, false);
      if (note) notes.push(note);
      if (asking) notes.push(`it waits for your answer: run \`rig attach ${plan.name}\``);
      return seatChange(plan, resumed ? "resumed" : "fresh", ...notes);
    } catch (error) {
      seat.intend("up");
      if (!seat.pane?.alive) launch?.undo?.();
      return seatChange(plan, "failed", messageOf(error), ...notes);
    }
  }
}
