import type { ReplicaReport } from "../../api/gen/rigmesh/v1/pools.js";
import { PoolRpc } from "../../api/services.js";
import { stringifyJson } from "../../base/json.js";
import { Loop } from "../../base/loop.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { policyOf } from "../seats/spec/supervision.js";
import type { Supervision } from "./supervision.js";
import { claimsOn } from "./work.js";

const REPORT_TIMEOUT_MS = 5000;

/** Tells the home of each pool how its replicas on this host are, so that it can choose whom to nudge. */
export class ReplicaReports {
  /** By pool: the last report that its home has taken on the present link. */
  #taken = new Map<string, string>();
  readonly #loop: Loop;

  constructor(private readonly supervision: Supervision) {
    const { seats, itemStore, log } = supervision.parts;
    const { layouts, registry, monitor } = seats;
    this.#loop = new Loop("replicas' reports", log, async () => {
      const pools = layouts.all().flatMap((layout) => layout.seatsOn(layouts.self).flatMap(({ pool }) => pool ?? []));
      await Promise.all([...new Set(pools)].map((pool) => this.#report(pool)));
    });
    const seatChanged = (name: string): void => {
      const layout = layouts.of(name);
      if (!layout || layout.home === layouts.self) return;
      if (registry.find(name)?.pool || registry.replicas(name).length > 0) this.#loop.wake();
    };
    const reportAnew = (): void => {
      this.#taken = new Map();
      this.#loop.wake();
    };
    monitor.on("change", seatChanged);
    registry.on("change", seatChanged);
    layouts.on("change", reportAnew);
    itemStore.mesh.on("link", reportAnew);
    itemStore.onChange.push((tx, changes) => {
      for (const { after } of changes)
        if (layouts.of(after.destination)) tx.afterCommit(() => seatChanged(after.destination));
    });
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  async #report(pool: string): Promise<void> {
    const { store, seats, itemStore } = this.supervision.parts;
    const home = seats.layouts.hostOf(pool) ?? "";
    const plans = seats.registry.replicas(pool).flatMap(({ name }) => seats.registry.seat(name)?.plan ?? []);
    const [first] = plans;
    if (!first || itemStore.mesh.findLink(home)?.state !== "up") return;
    const { watched, idleAfterMs } = policyOf(first);
    // The home does not follow a pool's item that has come back to its source's host, so those claims are reported too.
    const claims = watched && itemStore.counts.count("in-progress", pool) > 0 ? await claimsOn(store.db, [pool]) : [];
    const claimants = new Set(claims.map(({ claimedBy }) => claimedBy));
    const report: ReplicaReport = {
      pool,
      replicas: plans.map((plan) => this.#stateOf(plan, claimants.has(plan.name))),
      watched,
      idleAfterMs: Number.isFinite(idleAfterMs) ? idleAfterMs : undefined,
      inputSchemaJson: first.inputSchema && stringifyJson(first.inputSchema),
    };
    const [text, taken] = [JSON.stringify(report), this.#taken];
    if (taken.get(pool) === text) return;
    taken.delete(pool);
    await itemStore.mesh.ask(home, PoolRpc.report, report, AbortSignal.timeout(REPORT_TIMEOUT_MS));
    taken.set(pool, text);
  }

  #stateOf(plan: SeatPlan, hasPoolItem: boolean): ReplicaReport["replicas"][number] {
    const { supervision } = this;
    const { seats, itemStore } = supervision.parts;
    const { name } = plan;
    const { watched, fallback } = policyOf(plan);
    const state = watched ? seats.monitor.stateOf(name) : undefined;
    return {
      seat: name,
      able: supervision.isAble(name),
      idle: state?.activity === "idle",
      hasClaim: hasPoolItem || itemStore.counts.count("in-progress", name) > 0,
      turn: Math.floor(state?.signals?.turn?.at ?? 0),
      fallback: supervision.limitOn(name) && fallback,
      why: seats.registry.blocker(name),
    };
  }
}
