import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import { systemClock } from "../../base/clock.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { mutex } from "../../base/mutex.js";
import { TmuxRefusal } from "../../platform/tmux/connection.js";
import { TmuxUnresponsive } from "../../platform/tmux/health.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import { TranscriptFiles } from "./files.js";
import { RecentOutput } from "./recent-output.js";
import { type Snapshot, takeSnapshot } from "./snapshot.js";

const SWEEP_MS = 5000;
const LAST_SAVE_MS = 3000;
/** A pane with a long history costs more to save, so it is saved less often: every 20 s at tmux's limit. */
const REST_MS_A_LINE = 2;

/**
 * Keeps what seats have shown beyond the life of their panes. The text is tmux's own rendering, but for what was
 * cleared before it could be saved. Every few seconds, unless all are known to be quiet, one question to tmux tells which panes have
 * printed, and only those are saved.
 */
export class Transcripts {
  readonly #sweep: Loop;
  readonly #saved = new WeakMap<Pane, { at: number; restMs: number }>();
  /** The `outputVersion` at which tmux last said that a pane had printed nothing since it was saved. */
  readonly #upToDate = new WeakMap<Pane, number>();
  readonly #recent = new WeakMap<Pane, RecentOutput>();
  readonly #inTurn = mutex();

  constructor(
    private readonly home: string,
    private readonly registry: SeatRegistry,
    private readonly tmux: TmuxServer,
    private readonly log: Log,
  ) {
    this.#sweep = new Loop("transcripts", log, async () => {
      if (this.#panes().length === 0) return;
      this.#sweep.wakeIn(SWEEP_MS);
      for (const pane of await this.#changed()) {
        const { at = 0, restMs = 0 } = this.#saved.get(pane) ?? {};
        if (Math.abs(systemClock.now() - at) >= restMs) await this.#save([pane]);
      }
    });
    tmux.beforeRemove = (panes) => this.#save(panes);
    registry.on("change", (name) => {
      this.#follow(name);
      if (registry.seat(name)) return this.#sweep.wakeIn(SWEEP_MS);
      void this.#inTurn(() => this.#files(name).remove()).catch((err) => this.#warn(err, name));
    });
    for (const { name } of registry.all()) this.#follow(name);
    this.#sweep.wakeIn(SWEEP_MS);
  }

  read(name: string): Promise<string[]> {
    const seat = this.registry.requireSeat(name);
    return this.#inTurn(async () => this.#files(name).read(seat.pane && (await this.#snapshot(seat.pane))));
  }

  /** Saves once more, since the machine may be shutting down. A tmux that hangs does not keep the node from stopping. */
  async stop(): Promise<void> {
    const saving = this.#sweep.stop().then(async () => this.#save(await this.#changed().catch(() => [])));
    await Promise.race([saving, sleep(LAST_SAVE_MS, undefined, { ref: false })]);
  }

  /** An agent clears its pane only to draw the same conversation again. */
  #follow(name: string): void {
    const { pane, plan } = this.registry.seat(name) ?? {};
    if (pane && plan && !(plan.runtime in AGENT_CLIS) && !this.#recent.has(pane))
      this.#recent.set(pane, new RecentOutput(pane));
  }

  async #snapshot(pane: Pane): Promise<Snapshot | undefined> {
    try {
      if (pane.gone) return undefined;
      const snapshot = await takeSnapshot(pane);
      // Output that came before tmux's answer is passed on a turn later.
      await nextTurn();
      return { ...snapshot, cleared: this.#recent.get(pane)?.cleared() };
    } catch (error) {
      if (error instanceof TmuxRefusal || error instanceof TmuxUnresponsive) return undefined;
      throw error;
    }
  }

  #panes(): Pane[] {
    return this.registry.all().flatMap(({ name }) => {
      const pane = this.registry.seat(name)?.pane;
      return pane && !pane.gone ? pane : [];
    });
  }

  async #changed(): Promise<Pane[]> {
    const isQuiet = (pane: Pane): boolean =>
      this.#upToDate.get(pane) === pane.outputVersion && (pane.watched || !pane.alive);
    const versions = new Map(this.#panes().flatMap((pane) => (isQuiet(pane) ? [] : [[pane, pane.outputVersion]])));
    if (versions.size === 0) return [];
    const rows = await this.tmux.run(["list-windows", "-a", "-F", "#{window_id} #{window_activity}"]);
    const lastOutput = new Map(rows.map((row) => row.split(" ")).map(([window, second]) => [window, Number(second)]));
    const changed: Pane[] = [];
    for (const [pane, version] of versions) {
      // tmux counts whole seconds, so output in the second of the last save may have come after it.
      if ((lastOutput.get(pane.row.window) ?? -1) >= Math.floor((this.#saved.get(pane)?.at ?? 0) / 1000))
        changed.push(pane);
      else this.#upToDate.set(pane, version);
    }
    return changed;
  }

  /** Never rejects: a transcript must not keep a seat from stopping. */
  #save(panes: Pane[]): Promise<unknown> {
    const save = async (pane: Pane): Promise<void> => {
      // The machine's own time, since it is compared with times that tmux gives.
      const at = systemClock.now();
      const snapshot = this.registry.seat(pane.row.name) && (await this.#snapshot(pane));
      if (!snapshot) return;
      this.#recent.get(pane)?.reset();
      await this.#files(pane.row.name).save(snapshot);
      this.#saved.set(pane, { at, restMs: snapshot.lines.length * REST_MS_A_LINE });
    };
    return this.#inTurn(() =>
      Promise.all(panes.map((pane) => save(pane).catch((err) => this.#warn(err, pane.row.name)))),
    );
  }

  #files(seat: string): TranscriptFiles {
    return new TranscriptFiles(this.home, seat);
  }

  #warn(err: unknown, seat: string): void {
    this.log.warn({ err, seat }, "a transcript could not be written");
  }
}
