import { existsSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { RigError } from "../../api/errors.js";
import type { DownResponse, RigChange, SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import { indexBy } from "../../base/collections.js";
import { KeyedMutex } from "../../base/mutex.js";
import { describeDifferences } from "./differences.js";
import { clearGuidance, noGuidance } from "./guidance.js";
import { type Launcher, seatChange } from "./launcher.js";
import type { Overview } from "./overview.js";
import { partOf } from "./part.js";
import { relaunch, type UpOptions } from "./relaunch.js";
import type { SeatRegistry } from "./seat-registry.js";
import { type RigSource, reread } from "./source.js";
import type { RigPlan, SeatPlan } from "./spec/plan.js";
import type { RigRecord } from "./tables.js";
import type { Worktrees } from "./worktrees/worktrees.js";

export function refuseRemoval(file: string, seats: string[]): void {
  if (seats.length === 0) return;
  const message = `${file} does not have ${seats.join(", ")}, which would be stopped and removed.`;
  throw new RigError("confirmation_required", message, "Run the command again with --yes.", { seats });
}

/** `rig up`, `down` and `restart`. Those on one rig run one at a time. */
export class Lifecycle {
  /** By rig: what the last `rig up` gave its schedules and triggers. It holds keys, so it is kept nowhere else. */
  readonly lastUp = new Map<string, { env: NodeJS.ProcessEnv; jobs: RigPlan["jobs"] }>();
  /** Only its move may start such a seat, which could otherwise run on two hosts. */
  isMoving: (seat: string) => boolean = () => false;
  private readonly locks = new KeyedMutex();

  constructor(
    readonly registry: SeatRegistry,
    readonly launcher: Launcher,
    private readonly overview: Overview,
    readonly worktrees: Worktrees,
  ) {}

  /** Brings a rig in line with its file. All that can be checked is checked before anything changes. */
  up(whole: RigSource, options: UpOptions): Promise<RigChange> {
    return this.exclusively(whole.plan.name, async () => {
      const source = this.ownPart(whole);
      const { plan } = source;
      // The `rig up` that changed the layout has asked.
      const confirmed = options.yes || options.plan || plan.part !== undefined;
      const wanted = new Set(plan.seats.map((seat) => seat.name));
      const extra = this.registry.seatsOf(plan.name).filter((seat) => !wanted.has(seat.plan.name));
      if (!confirmed) {
        refuseRemoval(
          plan.file,
          extra.map((seat) => seat.plan.name),
        );
        this.checkSameProject(plan);
      }
      const moving = plan.seats.filter(({ name }) => this.isMoving(name));
      const known = plan.seats.filter((seat) => !seat.awaited && !moving.includes(seat));
      const placed = await Promise.all(known.map((seat) => this.worktrees.place(seat, options.env)));
      const due = placed.filter((seat) => this.registry.seat(seat.name)?.status !== "running");
      const running = placed.filter((each) => !due.includes(each));
      const left = await Promise.all(running.map((seat) => this.leftRunning(plan, seat, options.plan)));
      const notes = await options.work?.removalNotes(plan);
      const removed = extra.map(({ plan: seat }) =>
        seatChange(seat, options.plan ? "remove" : "removed", ...(notes?.(seat) ?? [])),
      );
      const warnings = [...source.warnings];
      const unprompted = due.flatMap((seat) => (seat.permissionPolicy === "yolo" ? seat.name : []));
      if (unprompted.length > 0) warnings.push(`Permission prompts are off for ${unprompted.join(", ")}.`);

      const saving = (): unknown => this.lastUp.set(plan.name, { env: options.env, jobs: plan.jobs });
      const started = await relaunch(this, { source, members: plan.seats, due, options, warnings, saving });
      const changes = indexBy(
        [...left, ...started, ...moving.map((seat) => seatChange(seat, "moving"))],
        (change) => change.sessionName,
      );
      return this.report(plan, [...plan.seats.flatMap((seat) => changes.get(seat.name) ?? []), ...removed], warnings);
    });
  }

  /** Every rig that should be up. One that cannot start is reported, and stops no other. */
  async restoreAll(options: UpOptions): Promise<RigChange[]> {
    await this.registry.refresh();
    const records = this.registry.allRigs().filter((record) => record.up);
    return Promise.all(
      records.map(async (record) => {
        try {
          return await this.up(reread(record), options);
        } catch (thrown) {
          const { message, hint } = RigError.from(thrown);
          const seats = this.registry.seatsOf(record.name);
          const changes = seats.map(({ plan, status }) => seatChange(plan, status === "running" ? status : "failed"));
          return this.report(record.plan, changes, [`${message} ${hint}`]);
        }
      }),
    );
  }

  /** Ends the worktree setups of a start that is under way, for which a stop would otherwise wait. */
  interrupt(rig: string): void {
    this.launcher.interrupt(rig);
  }

  down(name: string, forget: boolean): Promise<DownResponse> {
    this.interrupt(name);
    return this.exclusively(name, async () => {
      const record = this.registry.requireRig(name);
      const seats = this.registry.seatsOf(name);
      const stopped = seats.filter((seat) => seat.status === "running").length;
      await this.launcher.stop(seats);
      await this.registry.save(name, forget ? undefined : { ...record, up: false });
      this.lastUp.delete(name);
      const warnings = clearGuidance(name, noGuidance(this.registry.runtimes, record.plan));
      if (forget)
        warnings.push(...(await this.launcher.forget(record.plan.seats, record.cwd ?? dirname(record.plan.file))));
      return { name, stopped, deleted: forget, warnings };
    });
  }

  /** Starts one seat anew, as its file now describes it. The rig's other seats stay as they are. */
  restart(name: string, options: UpOptions, check?: () => Promise<void>): Promise<SeatChange> {
    const { rig } = this.registry.requireSeat(name).plan;
    return this.exclusively(rig, async () => {
      await check?.();
      if (this.isMoving(name)) throw new RigError("state_conflict", `${name} is moving.`, "Wait until it has arrived.");
      return this.startAnew(rig, name, options);
    });
  }

  /** Restarts an exited seat as it was last started, unless someone has started or stopped it meanwhile. */
  async revive(name: string): Promise<SeatChange | undefined> {
    const { rig } = this.registry.requireSeat(name).plan;
    return this.exclusively(rig, async () => {
      if (this.registry.seat(name)?.status !== "exited" || this.isMoving(name)) return undefined;
      return this.startAnew(rig, name, { env: this.lastEnvironment(name) });
    });
  }

  /** Starts a running seat over as it was last started, if `isDue` says so once no other command is at work on its rig. */
  async repeatLaunch(name: string, isDue: () => Promise<boolean>): Promise<void> {
    const seat = this.registry.requireSeat(name);
    await this.exclusively(seat.plan.rig, async () => {
      if (seat.status !== "running" || this.isMoving(name) || !(await isDue())) return;
      const fresh = seat.pane?.row.label === "fresh_start";
      await this.startAnew(seat.plan.rig, name, { env: this.lastEnvironment(name), fresh });
    });
  }

  /** Stops seats that are about to move. */
  halt(rig: string, names: string[]): Promise<void> {
    return this.exclusively(rig, () => this.launcher.stop(names.flatMap((name) => this.registry.seat(name) ?? [])));
  }

  /** Restores those of these seats that do not run, at the end of their move, if their rig is up. */
  resume(rig: string, names: string[]): Promise<SeatChange[]> {
    return this.exclusively(rig, async () => {
      const record = this.registry.rig(rig);
      const due = names.filter((name) => (this.registry.seat(name)?.status ?? "running") !== "running");
      const [first] = due;
      if (!record?.up || !first || this.registry.layouts.get(rig)?.up === false) return [];
      return this.startSome(record, due, { env: this.lastEnvironment(first) });
    });
  }

  /** That of whoever last started the seat. The node's own stands in if both it and tmux have ended since. */
  lastEnvironment(name: string): NodeJS.ProcessEnv {
    return this.launcher.callers.get(name) ?? process.env;
  }

  /** Whether a start of the seat has succeeded in this home. */
  hasRunHere(name: string): boolean {
    return this.launcher.hasRunHere(name);
  }

  private async startAnew(rig: string, name: string, options: UpOptions): Promise<SeatChange> {
    const record = this.registry.requireRig(rig);
    const hint = `Run \`rig up ${rig}\`.`;
    if (!record.up) throw new RigError("seat_not_running", `The rig ${rig} is stopped.`, hint);
    const [change] = await this.startSome(record, [name], options);
    if (change) return change;
    throw new RigError("unknown_destination_seat", `${record.plan.file} no longer has ${name}.`, hint);
  }

  private async startSome(record: RigRecord, names: string[], options: UpOptions): Promise<SeatChange[]> {
    const source = this.ownPart(reread(record));
    source.plan.jobs = record.plan.jobs;
    const wanted = source.plan.seats.filter((seat) => names.includes(seat.name) && !seat.awaited);
    const due = await Promise.all(wanted.map((seat) => this.worktrees.place(seat, options.env)));
    return due.length > 0 ? relaunch(this, { source, members: record.plan.seats, due, options, warnings: [] }) : [];
  }

  /** Two projects may well both call their rig `dev`, and one's agents must not get the other's work. */
  checkSameProject({ name, file }: RigPlan): void {
    const running = this.registry.rig(name)?.plan.file;
    if (!running || !existsSync(running) || this.overview.rigStatus(name) === "stopped") return;
    if (realpathSync(dirname(running)) === realpathSync(dirname(file))) return;
    throw new RigError(
      "confirmation_required",
      `A rig named ${name} is already running from ${running}.`,
      `Give this one another name, stop that one with \`rig down ${name}\`, or add --yes to take it over.`,
    );
  }

  private async leftRunning(rig: RigPlan, wanted: SeatPlan, planned = false): Promise<SeatChange> {
    const seat = this.registry.requireSeat(wanted.name);
    const { plan } = seat;
    if (!existsSync(plan.cwd))
      return seatChange(plan, "running", `its folder has gone; run \`rig restart ${plan.name}\``);
    const values = await this.launcher.changedValues(seat, rig, wanted);
    return seatChange(plan, "running", ...describeDifferences(plan, wanted, values, planned));
  }

  /** Of a rig that spans hosts, this host's part as the layout has it now. */
  private ownPart(source: RigSource): RigSource {
    const { name, part } = source.plan;
    if (!part) return source;
    const { layouts } = this.registry;
    const layout = layouts.get(name);
    if (!layout?.up) throw new RigError("seat_not_running", `The rig ${name} is stopped.`, `Run \`rig up ${name}\`.`);
    return { ...source, plan: partOf(source.plan, layout, layouts.self) };
  }

  private report({ name, file }: RigPlan, seats: SeatChange[], warnings: string[]): RigChange {
    const live = this.registry.seatsOf(name).find((seat) => seat.status === "running");
    const attachCommand = live && this.overview.attachCommand(live);
    return { name, file, status: this.overview.rigStatus(name), seats, warnings, attachCommand };
  }

  private exclusively<T>(rig: string, work: () => Promise<T>): Promise<T> {
    return this.locks.run(rig, async () => {
      try {
        await this.registry.refresh(rig);
        return await work();
      } catch (error) {
        // No seat may be left as `starting` by a command that has ended.
        const up = this.registry.rig(rig)?.up;
        for (const seat of this.registry.seatsOf(rig))
          if (seat.status !== "running") seat.intend(up ? "up" : "stopped");
        throw error;
      }
    });
  }
}
