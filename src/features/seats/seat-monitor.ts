import { AGENT_CLIS } from "../../api/agent-clis.js";
import type { HostMap, MapRequest, MapSeat, PaneText, ScreenRequest } from "../../api/gen/rigmesh/v1/views.js";
import { isoTime } from "../../api/rpc.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { sha256 } from "../../base/secrets.js";
import { Waiters } from "../../base/waiters.js";
import type { Store } from "../../platform/store/store.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { Activity } from "./runtimes/runtime.js";
import type { Seat } from "./seat.js";
import type { SeatRegistry } from "./seat-registry.js";

const STATES: Record<Activity, string> = {
  running: "working",
  idle: "idle",
  needs_input: "needs_input",
  unknown: "running",
};
/** No seat has this name. */
const MAP = "";
const SCREEN_LINES = 200;
/** A program that prints without pause is looked at this often. */
const LOOK_MS = 40;
/** An agent may report its new state just after it has drawn it. */
const SECOND_LOOK_MS = 300;
/** Spans the gap between one long poll and the next. */
const LINGER_MS = 5000;

function versionOf(value: unknown): string {
  return sha256(JSON.stringify(value));
}

/** Answers long polls for what seats do and show. Panes are watched only while someone asks. */
export class SeatMonitor {
  readonly #seen = new Map<string, { state: string; since: number }>();
  readonly #stale = new Set<string>();
  readonly #recent = new Set<string>();
  readonly #onScreen = new Set<string>();
  readonly #watched = new Map<string, { pane: Pane; unwatch(): void }>();
  readonly #news = new Waiters();
  readonly #loop: Loop;
  #firstLook: Promise<void> | undefined;
  #readers = 0;
  #linger: NodeJS.Timeout | undefined;

  constructor(
    private readonly registry: SeatRegistry,
    store: Store,
    log: Log,
  ) {
    this.#loop = new Loop("monitor", log, () => this.#lookAtStale());
    for (const { name } of registry.all()) this.#changed(name);
    registry.onChange((name) => this.#changed(name));
    // A rig's edges can change while none of its seats does.
    const known = new WeakSet<object>();
    store.on("commit", () => {
      for (const rig of this.#firstLook ? registry.allRigs() : []) {
        if (!known.has(rig)) this.#news.notify(MAP);
        known.add(rig);
      }
    });
  }

  map({ version, waitMs }: MapRequest, signal: AbortSignal): Promise<HostMap> {
    return this.#poll(MAP, version, waitMs, signal, async () => ({
      rigs: this.registry.allRigs().map(({ name, plan }) => ({
        name,
        summary: plan.summary,
        edges: plan.edges,
        seats: this.registry.seatsOf(name).map((seat) => this.#describe(seat)),
      })),
    }));
  }

  screen({ seat: name, version, waitMs }: ScreenRequest, signal: AbortSignal): Promise<PaneText> {
    return this.#poll(name, version, waitMs, signal, async () => {
      const { pane } = this.registry.requireSeat(name);
      this.#onScreen.add(name);
      this.#watch(name);
      if (!pane || pane.gone) return {};
      const text = await pane.capture(SCREEN_LINES).catch(async (error) => {
        await this.registry.refresh();
        if (pane.gone) return undefined;
        throw error;
      });
      return { text };
    });
  }

  stop(): Promise<void> {
    clearTimeout(this.#linger);
    return this.#loop.stop();
  }

  async #poll<T>(
    key: string,
    known: string,
    waitMs: number,
    signal: AbortSignal,
    read: () => Promise<T>,
  ): Promise<T & { version: string }> {
    const current = async (): Promise<T & { version: string }> => {
      const value = await read();
      return { ...value, version: versionOf(value) };
    };
    this.#readers++;
    clearTimeout(this.#linger);
    try {
      this.#firstLook ??= this.#lookAtAll();
      await this.#firstLook;
      const changed = await this.#news.until([key], waitMs, signal, async () => {
        const value = await current();
        return value.version === known ? undefined : value;
      });
      return changed ?? (await current());
    } finally {
      if (--this.#readers === 0) this.#linger = setTimeout(() => this.#rest(), LINGER_MS).unref();
    }
  }

  #describe({ plan: { name, pod, logicalId, runtime }, status, ending }: Seat): MapSeat {
    const { state = status, since = Date.now() } = this.#seen.get(name) ?? {};
    return { name, pod, logicalId, runtime, state, since: isoTime(since), ...(state === "exited" && { ending }) };
  }

  #changed(name: string): void {
    const status = this.registry.seat(name)?.status;
    const wasRunning = Object.values(STATES).includes(this.#seen.get(name)?.state ?? "");
    if (status !== "running" || !wasRunning) this.#note(name, status);
    this.#printed(name);
  }

  #printed(name: string): void {
    if (!this.#firstLook) return;
    this.#stale.add(name);
    this.#recent.add(name);
    this.#loop.wakeIn(LOOK_MS);
  }

  #note(name: string, state: string | undefined): void {
    if (this.#seen.get(name)?.state === state) return;
    if (state === undefined) this.#seen.delete(name);
    else this.#seen.set(name, { state, since: Date.now() });
    this.#news.notify(MAP);
  }

  async #lookAtAll(): Promise<void> {
    // Lets `#poll` record that the watch has begun.
    await Promise.resolve();
    for (const { name } of this.registry.all()) this.#stale.add(name);
    await this.#lookAtStale();
  }

  async #lookAtStale(): Promise<void> {
    if (!this.#firstLook) return;
    const names = [...this.#stale];
    this.#stale.clear();
    for (const name of this.#recent) this.#stale.add(name);
    this.#recent.clear();
    if (this.#stale.size > 0) this.#loop.wakeIn(SECOND_LOOK_MS);
    await Promise.all(
      names.map(async (name) => {
        this.#watch(name);
        this.#news.notify(name);
        const seat = this.registry.seat(name);
        // A pane that went meanwhile cannot be asked, and the registry is about to say so.
        const activity = await seat?.activity().catch(() => undefined);
        if (!activity || seat?.status !== "running") return;
        this.#note(name, STATES[activity]);
        if (activity !== "unknown" || !(seat.plan.runtime in AGENT_CLIS)) return;
        // An agent is unknown only while it starts, and prints nothing to say that it has.
        this.#stale.add(name);
        this.#loop.wakeIn(SECOND_LOOK_MS);
      }),
    );
  }

  /** A shell's output says nothing of its activity, so it is watched only for its screen. */
  #watch(name: string): void {
    const seat = this.registry.seat(name);
    const wanted = this.#firstLook && (seat?.plan.runtime !== "terminal" || this.#onScreen.has(name));
    const pane = wanted && seat?.pane?.alive ? seat.pane : undefined;
    if (this.#watched.get(name)?.pane === pane) return;
    this.#watched.get(name)?.unwatch();
    if (pane) this.#watched.set(name, { pane, unwatch: pane.watch(() => this.#printed(name)) });
    else this.#watched.delete(name);
  }

  #rest(): void {
    this.#firstLook = undefined;
    this.#onScreen.clear();
    for (const name of this.#watched.keys()) this.#watch(name);
  }
}
