import { EventEmitter } from "node:events";
import { RigError } from "../../api/errors.js";
import type { PoolNudge, ReplicaReport, ReplicaState } from "../../api/gen/rigmesh/v1/pools.js";
import { checkSize } from "../../api/limits.js";
import { checkHostId, checkId, parseSeat } from "../../api/names.js";
import { checkSender } from "../../api/sender.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Notice } from "../messages/notices.js";
import type { SeatEntry } from "../seats/directory.js";
import type { ItemStore } from "./item-store.js";
import { POOL_NUDGE } from "./records.js";
import { parseSchema } from "./schemas.js";

export interface RemoteReplica extends ReplicaState {
  host: string;
  /** When its last turn was reported to have ended, by this host's clock. */
  turnAt: number;
}

interface Known {
  watched: boolean;
  idleAfterMs: number;
  inputSchema: Record<string, unknown> | undefined;
  replicas: Map<string, RemoteReplica>;
}

/** What a pool's home knows of the replicas on other hosts. They report again on each new link, so none of it is stored. */
export class RemoteReplicas extends EventEmitter<{ change: [pool: string, freed: string[]] }> {
  readonly #pools = new Map<string, Known>();

  constructor(private readonly itemStore: ItemStore) {
    super();
    itemStore.mesh.on("link", () => {
      for (const [pool, { replicas }] of this.#pools) {
        const away = [...replicas.values()].filter(({ host }) => itemStore.mesh.findLink(host)?.state !== "up");
        for (const { seat } of away) replicas.delete(seat);
        if (away.length > 0) this.emit("change", pool, []);
      }
    });
  }

  /** Refuses unless this is the pool's home, `host` is one of its rig's, and `seats` are its replicas. */
  requireHost(pool: string, host: string, seats: string[]): void {
    const { self } = this.itemStore;
    const layout = this.itemStore.seats.layouts.of(pool);
    const names = layout?.replicas(pool).map(({ name }) => name) ?? [];
    const isMember = layout?.hosts.includes(host) && names.length > 0 && seats.every((seat) => names.includes(seat));
    if (isMember && layout?.home === self) return;
    throw new RigError("unknown_destination_seat", `${self} is not the home of that pool.`, "Try again.");
  }

  report({ pool, replicas: states, watched, idleAfterMs, inputSchemaJson }: ReplicaReport, host: string, now: number) {
    this.requireHost(
      pool,
      host,
      states.map(({ seat }) => seat),
    );
    const before = this.#pools.get(pool)?.replicas ?? new Map<string, RemoteReplica>();
    const replicas = new Map([...before].filter(([, replica]) => replica.host !== host));
    for (const state of states) {
      const last = before.get(state.seat);
      replicas.set(state.seat, { ...state, host, turnAt: !last ? 0 : last.turn === state.turn ? last.turnAt : now });
    }
    const inputSchema = inputSchemaJson === undefined ? undefined : parseSchema(inputSchemaJson);
    this.#pools.set(pool, { watched, idleAfterMs: idleAfterMs ?? Number.POSITIVE_INFINITY, inputSchema, replicas });
    const isFree = (state: ReplicaState | undefined): boolean => state?.able === true && !state.hasClaim;
    const freed = states.filter((state) => isFree(state) && !isFree(before.get(state.seat))).map(({ seat }) => seat);
    this.emit("change", pool, freed);
  }

  /** None unless this is the pool's home. One that has not reported on its present link is not able. */
  of(pool: string): RemoteReplica[] {
    const { self, seats } = this.itemStore;
    const layout = seats.layouts.of(pool);
    if (layout?.home !== self) return [];
    return layout.replicas(pool).flatMap(({ name: seat, host }) => {
      if (host === self) return [];
      const known = this.#pools.get(pool)?.replicas.get(seat);
      const why = `${host} has not been heard from`;
      return known?.host === host
        ? known
        : { seat, host, able: false, idle: false, hasClaim: false, turn: 0, turnAt: 0, why };
    });
  }

  idleAfterMs(pool: string): number | undefined {
    return this.#pools.get(pool)?.idleAfterMs;
  }

  /** Stands for the replicas of a pool that has none on this host. */
  entry(pool: string): SeatEntry | undefined {
    const [replica] = this.itemStore.seats.layouts.of(pool)?.replicas(pool) ?? [];
    if (!replica) return undefined;
    const { name, pod, runtime } = replica;
    const { watched, inputSchema } = this.#pools.get(pool) ?? {};
    return { name, rig: parseSeat(pool).rig, pod, runtime, pool, watched, inputSchema };
  }

  /** Delivers notices to a pool's replicas, wherever they are. */
  notify(tx: Transaction, pool: string, notices: Notice[]): Promise<void> {
    const { self, mesh, seats, messages } = this.itemStore;
    const here = notices.filter(({ to: seat, from, body, merge }) => {
      const host = seats.layouts.hostOf(seat) ?? self;
      if (host !== self) mesh.report(tx, host, POOL_NUDGE, pool, { pool, seat, from, body, item: merge?.subject });
      return host === self;
    });
    return messages.notify(tx, here);
  }

  /** On a replica's host. */
  async receiveNudges(tx: Transaction, peerId: string, nudges: PoolNudge[]): Promise<void> {
    const { seats, pending, messages } = this.itemStore;
    const fromHome = nudges.filter(({ pool }) => seats.layouts.hostOf(pool) === peerId);
    tx.afterCommit(() => {
      for (const { pool } of fromHome) pending.notify(pool);
    });
    const notices = fromHome.flatMap(({ pool, seat, from, body, item }): Notice[] => {
      if (seat === undefined || seats.find(seat)?.pool !== pool) return [];
      checkSize("nudge", body);
      const merge = item === undefined ? undefined : { topic: "nudge", subject: checkId(item) };
      return [{ to: seat, from: from && checkSender(from, checkHostId(from.host)), body, merge }];
    });
    await messages.notify(tx, notices);
  }
}
