import { EventEmitter } from "node:events";
import type { Log } from "../../base/log.js";
import type { Store } from "../../platform/store/store.js";
import type { Pane } from "../../platform/tmux/pane.js";
import { OutputWatch } from "./output-watch.js";
import type { Prompt } from "./runtimes/prompt.js";
import type { Activity } from "./runtimes/runtime.js";
import type { Signals } from "./runtimes/signals.js";
import type { Seat, SessionStatus } from "./seat.js";
import type { SeatRegistry } from "./seat-registry.js";
import { type SeatStateRow, seatStates } from "./tables.js";

const RUNNING_STATES: Record<Activity, string> = {
  running: "working",
  idle: "idle",
  needs_input: "needs_input",
  unknown: "running",
};

/** What a seat is doing, and since when. */
export interface SeatState extends SeatStateRow {
  status: SessionStatus;
  activity: Activity;
  /** How the program of an exited seat ended. */
  ending: string | undefined;
  prompt: Prompt | undefined;
  /** Only for a seat that supervision watches. */
  signals: Signals | undefined;
}

/** What supervision knows of a seat that says more than its state. */
export interface Condition {
  /** `unstartable` is an exited seat whose last restart failed. */
  state: "limited" | "failing" | "restarting" | "unstartable";
  since: number;
  until?: number | undefined;
  detail?: string | undefined;
}

/**
 * The one place that knows each seat's state and its age. It looks at a seat when that prints, or when its status or
 * its channel says that something has changed, and never otherwise.
 */
export class SeatMonitor extends EventEmitter<{ change: [seat: string, before: SeatState | undefined] }> {
  /** What the last node knew of the seats that this one has yet to look at. */
  readonly stored = new Map<string, SeatStateRow>();
  /** Supervision sets these two, and emits `change` when an answer changes. The first says why a person is needed. */
  troubleOf: (seat: string) => string | undefined = () => undefined;
  conditionOf: (seat: string) => Condition | undefined = () => undefined;
  readonly #states = new Map<string, SeatState>();
  readonly #watches = new Map<string, OutputWatch>();
  /** The newest look at each seat, while it lasts. An older one that ends later is ignored. */
  readonly #looks = new Map<string, Promise<void>>();
  #stopped = false;

  constructor(
    private readonly registry: SeatRegistry,
    private readonly store: Store,
    private readonly log: Log,
  ) {
    super();
  }

  /** Call it once the registry has found the seats that outlived the last node. */
  async start(): Promise<void> {
    for (const row of await this.store.db.select().from(seatStates)) this.stored.set(row.seat, row);
    this.registry.on("change", (name) => this.#changed(name));
    this.registry.on("activity", (name, urgent) => (urgent ? this.look(name) : this.#watches.get(name)?.touch()));
    for (const { name } of this.registry.all()) this.#changed(name);
  }

  /** Nothing for a seat that is not in a rig, or has yet to be looked at. */
  stateOf(name: string): SeatState | undefined {
    return this.#states.get(name);
  }

  /** Looks now at those of these seats that are waiting for a look, so that their states are current. */
  async catchUp(names: string[]): Promise<void> {
    for (const name of names) if (this.#watches.get(name)?.unseen) this.look(name);
    await this.lookedAt(names);
  }

  /** Resolves when the looks that are under way have ended. */
  async lookedAt(names: string[]): Promise<void> {
    await Promise.all(names.map((name) => this.#looks.get(name)));
  }

  /** Drops a prompt that was answered. If the seat still asks at the next look, that is a new prompt. */
  answered(name: string, prompt: Prompt): void {
    const state = this.#states.get(name);
    // A look that began before the answer would bring the prompt back.
    if (this.#looks.has(name)) this.look(name);
    if (state?.prompt?.id === prompt.id) this.#set(name, { ...state, prompt: undefined });
    this.#watches.get(name)?.touch();
  }

  stop(): void {
    this.#stopped = true;
    for (const watch of this.#watches.values()) watch.close();
  }

  #changed(name: string): void {
    if (this.#stopped) return;
    const seat = this.registry.seat(name);
    const pane = seat?.status === "running" ? seat.pane : undefined;
    const watch = this.#watches.get(name);
    if (watch && watch.pane === pane) {
      watch.touch();
      return;
    }
    watch?.close();
    const printsChanges = (seat && this.registry.runtimes[seat.plan.runtime].printsChanges) ?? false;
    if (pane) this.#watches.set(name, new OutputWatch(pane, printsChanges, () => this.look(name)));
    else this.#watches.delete(name);
    this.look(name);
  }

  /** Looks at a seat though it has shown no change. */
  look(name: string): void {
    const look: Promise<void> = this.#observe(name)
      .then((state) => {
        if (this.#looks.get(name) !== look) return this.#looks.get(name);
        this.#set(name, state);
      })
      // The last state stands. A pane that has gone, and a tmux that answers again, are both reported as a change.
      .catch((err) => this.log.debug({ err, seat: name }, "a seat could not be looked at"))
      .finally(() => this.#looks.get(name) === look && this.#looks.delete(name));
    this.#looks.set(name, look);
  }

  async #observe(name: string): Promise<SeatState | undefined> {
    const seat = this.registry.seat(name);
    if (!seat) return undefined;
    if (seat.unreachable) throw seat.unreachable;
    const { status, pane } = seat;
    const activity = await seat.activity();
    const prompt = activity === "needs_input" ? await seat.prompt() : undefined;
    const signals = seat.entry.watched ? await seat.control?.signals() : undefined;
    const state = status === "running" ? RUNNING_STATES[activity] : status;
    const ending = status === "exited" ? seat.ending : undefined;
    const seen = { seat: name, state, launchId: pane?.row.launchId ?? "", promptId: prompt?.id ?? "" };
    return { ...seen, since: await this.#began(seen, seat), status, activity, ending, prompt, signals };
  }

  async #began(seen: Omit<SeatStateRow, "since">, { pane }: Seat): Promise<number> {
    const known = this.#states.get(seen.seat);
    const last = known ?? this.stored.get(seen.seat);
    const sameLaunch = !pane || last?.launchId === seen.launchId;
    if (last?.state === seen.state && last.promptId === seen.promptId && sameLaunch) return last.since;
    const now = this.store.clock.now();
    return known || !pane?.adopted ? now : Math.min(await lastSignOfLife(pane), now);
  }

  #set(name: string, state: SeatState | undefined): void {
    if (this.#stopped) return;
    const before = this.#states.get(name);
    this.stored.delete(name);
    if (state) this.#states.set(name, state);
    else this.#states.delete(name);
    if (signatureOf(before) !== signatureOf(state)) this.emit("change", name, before);
  }
}

function signatureOf(state: SeatState | undefined): string {
  if (!state) return "";
  const { turn, reset, retrying } = state.signals ?? {};
  const signals = [turn?.at, turn?.continues, reset?.at, retrying];
  return [state.state, state.since, state.launchId, state.ending, state.prompt?.id, ...signals].join();
}

/** When the program ended or last printed, which dates a change that happened while no node ran. */
async function lastSignOfLife(pane: Pane): Promise<number> {
  const seconds = await pane.expand("#{?pane_dead_time,#{pane_dead_time},#{window_activity}}");
  return Number(seconds) * 1000 || Number.POSITIVE_INFINITY;
}
