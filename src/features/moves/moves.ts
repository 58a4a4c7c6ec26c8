import { isDeepStrictEqual } from "node:util";
import { moveUnfinished } from "../../api/client/move-unfinished.js";
import { RigError } from "../../api/errors.js";
import type { Moved } from "../../api/gen/rigmesh/v1/moves.js";
import { parseSeat } from "../../api/names.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { ensure } from "../../base/collections.js";
import { nameSome } from "../../base/name-some.js";
import type { Schedule } from "../../platform/timer/timer.js";
import { defineMoveAlerts } from "./alerts.js";
import type { Context, Dependencies } from "./dependencies.js";
import { clearLeftBehind } from "./left-behind.js";
import { type Arrival, advance, type Departure, problemOf, type Steps, TARGET_WAIT_MS } from "./machine.js";
import { MoveStore } from "./move-store.js";
import { registerMoveRecords } from "./peer-sync.js";
import { MOVE_RESULT } from "./records.js";
import { stepsOf } from "./steps.js";

const RETRY: Backoff = { firstMs: 250, maxMs: 30_000 };
const LONG_TURN_MS = 10 * 60_000;

/** Takes this host's moves through their steps, one at a time for each rig. */
export class Moves {
  readonly context: Context;
  readonly #steps: Steps;
  readonly #stopping = new AbortController();
  readonly #schedules = new Map<string, Schedule>();
  readonly #failures = new Map<string, number>();
  #started = false;

  private constructor(parts: Dependencies) {
    const { store, seats, mesh, itemStore, supervision } = parts;
    const moves = new MoveStore(store);
    this.context = { ...parts, moves, signal: this.#stopping.signal };
    this.#steps = stepsOf(this.context);
    registerMoveRecords(this.context);
    defineMoveAlerts(this.context, (rig) => this.#wake(rig));

    const isMoving = (name: string): boolean => moves.holding(name) !== undefined;
    seats.lifecycle.isMoving = isMoving;
    parts.spanning.own.clearLeftBehind = (layout) => clearLeftBehind(this.context, layout);
    itemStore.takesNoWork = (name) => isMoving(name) && seats.registry.find(name)?.runtime === "worker";
    supervision.holds.push(({ plan }) => (isMoving(plan.name) ? "the seat is moving" : undefined));
    moves.onChange.push((tx, before, after) => {
      if (after && after.step !== "expected" && after.step !== before?.step)
        for (const name of after.names) tx.emit(`move.${after.step}`, name, { id: after.id, peer: after.peer });
    });
    moves.on("change", ({ rig, names }) => {
      for (const name of names) {
        supervision.recheck(name);
        seats.registry.gateChanged(name);
        itemStore.pending.notify(name);
      }
      this.#wake(rig);
    });

    const wakeAll = (): void => {
      for (const { rig } of moves.underWay()) this.#wake(rig);
    };
    const seatChanged = (name: string): void => {
      if (moves.holding(name)?.step === "waiting") this.#wake(parseSeat(name).rig);
    };
    seats.monitor.on("change", seatChanged);
    itemStore.messages.messageStore.on("status", ({ seat }) => seatChanged(seat));
    itemStore.onChange.push((tx) => (moves.isEmpty ? undefined : tx.afterCommit(wakeAll)));
    itemStore.attachments.onCleared.push(wakeAll);
    mesh.on("link", wakeAll);
    store.on("recover", () =>
      moves.load().catch((err) => parts.log.warn({ err }, "the moves could not be read again")),
    );
  }

  /** Call it before anything can start a seat. */
  static async load(parts: Dependencies): Promise<Moves> {
    const loaded = new Moves(parts);
    await loaded.context.moves.load();
    return loaded;
  }

  start(): void {
    this.#started = true;
    for (const { rig } of this.context.moves.underWay()) this.#wake(rig);
  }

  /** Does not wait for a seat that is slow to start: the next node goes on with it. */
  stop(): void {
    this.#started = false;
    this.#stopping.abort();
    for (const schedule of this.#schedules.values()) void schedule.stop();
  }

  /** Resolves when a departure has ended, and rejects if it is undone or stalls. It goes on whatever `signal` does. */
  follow(id: string, signal: AbortSignal): Promise<Moved[]> {
    const { moves } = this.context;
    return new Promise((resolve, reject) => {
      const settle = (how: () => void): void => {
        moves.off("change", look);
        signal.removeEventListener("abort", abort);
        how();
      };
      const abort = (): void => settle(() => reject(signal.reason));
      function look(move = moves.get(id)): void {
        if (move?.id !== id || move.side !== "source") return;
        const { step, problem, peer, moved } = move;
        const hasEnded = !moves.get(id);
        if (step === "leaving" && hasEnded) settle(() => resolve(moved));
        else if (step === "returning" && hasEnded) settle(() => reject(undone(move)));
        else if (step === "sent" && problem) {
          const message = `${problem.message} The seats are ${peer}'s now, and the move goes on by itself.`;
          settle(() => reject(moveUnfinished(message, problem.hint, { cause: problem.code, host: peer })));
        }
      }
      moves.on("change", look);
      signal.addEventListener("abort", abort);
      if (moves.get(id)) look();
      else settle(() => resolve([]));
    });
  }

  #wake(rig: string): void {
    const { timer } = this.context;
    if (this.#started)
      ensure(this.#schedules, rig, () => timer.schedule(`moves of ${rig}`, () => this.#run(rig))).scan();
  }

  async #run(rig: string): Promise<number> {
    const { moves } = this.context;
    let dueAt = Number.POSITIVE_INFINITY;
    for (const { id } of moves.underWay().filter((move) => move.rig === rig)) {
      const move = moves.get(id);
      if (move && move.step !== "expected" && this.#started) dueAt = Math.min(dueAt, await this.#advance(move));
    }
    return dueAt;
  }

  /** Resolves to when the move must be looked at again. */
  async #advance(move: Departure | Arrival): Promise<number> {
    const { store, log } = this.context;
    const { id, step } = move;
    try {
      await advance(move, this.#steps);
      this.#failures.delete(id);
    } catch (error) {
      if (!this.#started) return Number.POSITIVE_INFINITY;
      const failures = (this.#failures.get(id) ?? 0) + 1;
      this.#failures.set(id, failures);
      if (failures === 1) log.warn({ err: error, move: id, step }, "a step of a move failed, and will be repeated");
      if (step !== "packing") await this.#report(move, error);
      return Math.min(
        store.clock.now() + backoffMs(RETRY, failures),
        step === "packing" ? move.since + TARGET_WAIT_MS : Infinity,
      );
    }
    const dueAt = move.since + (step === "waiting" ? LONG_TURN_MS : TARGET_WAIT_MS);
    if (store.clock.now() < dueAt) return dueAt;
    const overdue = this.#whyOverdue(move);
    if (overdue && !move.problem) await this.#report(move, overdue);
    return Number.POSITIVE_INFINITY;
  }

  /** A target that is up may take long, over a worktree's `setup`, and says so itself if it fails. */
  #whyOverdue({ step, peer }: Departure | Arrival): RigError | undefined {
    if (step === "waiting")
      return new RigError("timeout", "A turn has not ended in ten minutes.", "Its messages wait meanwhile.");
    if (!["sent", "receiving", "confirming"].includes(step) || this.context.mesh.findLink(peer)?.state === "up")
      return undefined;
    return new RigError(
      "host_unreachable",
      `${peer} went down in the middle of the move.`,
      `Bring it back (\`rig host doctor ${peer}\`).`,
    );
  }

  async #report(move: Departure | Arrival, error: unknown): Promise<void> {
    const { store, moves, mesh } = this.context;
    const { id, side, step, peer } = move;
    const problem = problemOf(error);
    if (isDeepStrictEqual(problem, move.problem)) return;
    await store.write(async (tx) => {
      const changed = await moves.change(tx, id, (stored) =>
        stored.step === step ? { ...stored, problem } : undefined,
      );
      if (changed && side === "target" && problem.code !== "host_unreachable")
        mesh.report(tx, peer, MOVE_RESULT, id, {
          id,
          moved: [],
          problem: { ...problem, message: `On ${mesh.self.id}: ${problem.message}` },
        });
    });
  }
}

/** It speaks of one source's seats alone: those that the same command takes from other hosts go on moving. */
function undone({ problem, peer: host, names }: Departure): RigError {
  const stayed = `Not moved: ${nameSome(names)}.`;
  if (!problem) return new RigError("state_conflict", "The move was called off.", stayed);
  return new RigError(problem.code, problem.message, `${problem.hint} ${stayed}`, { host });
}
