import { count } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { Notifier as NotifierInfo } from "../../api/gen/rigmesh/v1/notify.js";
import { isoTime } from "../../api/rpc.js";
import { ensure } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { Masker } from "../../base/masker.js";
import { mutex } from "../../base/mutex.js";
import type { EventLog } from "../../platform/store/events.js";
import type { Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import type { Mesh } from "../hosts/mesh.js";
import { vaultEntries } from "../runs/tables.js";
import type { Vault } from "../runs/vault.js";
import { defineNotifierAlerts } from "./alerts.js";
import type { NotifierContext } from "./context.js";
import { type Destination, secretsOf } from "./destination.js";
import { type AlertFeed, localFeed, remoteFeed } from "./feed.js";
import { Follower } from "./follower.js";
import { Notifier } from "./notifier.js";
import { type NotifierRow, notifications, notifiers, under, waitingFor } from "./tables.js";

interface Dependencies {
  home: string;
  alerts: Alerts;
  events: EventLog;
  mesh: Mesh;
  timer: Timer;
  vault: Vault;
  log: Log;
  /** Those that an alert of this host might repeat. */
  secrets(): string[];
}

/** `#` is in no run's id. */
const vaultId = (name: string): string => `#notifier/${name}`;

/** This host's notifiers, and a follower of each host's alerts while there is one. */
export class Notifications {
  readonly feed: AlertFeed;
  readonly running = new Map<string, Notifier>();
  readonly #followers = new Map<string, Follower>();
  readonly #context: NotifierContext;
  readonly #exclusive = mutex();
  readonly #reload: Loop;
  readonly #relink: Loop;
  #stopped = false;

  constructor(private readonly parts: Dependencies) {
    const { home, alerts, events, mesh, timer, log } = parts;
    const { store, host } = alerts;
    const masker = (): Masker => {
      const inUrls = [...this.running.values()].flatMap(({ destination }) =>
        destination ? secretsOf(destination) : [],
      );
      return new Masker([...new Set([...parts.secrets(), ...inUrls])]);
    };
    this.feed = localFeed(alerts, events, masker);
    const feedOf = (id: string): AlertFeed | undefined =>
      id === host ? this.feed : mesh.registry.get(id) && remoteFeed(mesh, id);
    // A call also fails when one stream takes the place of another, and the link stays up through that.
    const awaitsLink = (id: string, error: unknown): boolean =>
      id !== host && (mesh.findLink(id)?.state !== "up" || RigError.from(error).code === "protocol_mismatch");
    const own = defineNotifierAlerts(alerts, (name) => this.require(name).test());
    this.#context = { store, timer, log, host, home, alerts: own, masker, feedOf, awaitsLink };
    this.#reload = new Loop("notifiers", log, () => this.#change());
    this.#relink = new Loop("notifiers' hosts", log, () => this.#exclusive(async () => this.#followLinks()));
    store.on("recover", () => this.#reload.wake());
    mesh.on("link", () => this.#relink.wake());
    mesh.membership.onRemove.push(async (tx, removed) => {
      for (const name of this.running.keys()) await tx.db.delete(notifications).where(under(name, removed));
    });
  }

  /** Call it once the mesh has started. */
  start(): Promise<void> {
    return this.#change();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([this.#reload.stop(), this.#relink.stop()]);
    await this.#exclusive(() =>
      Promise.all([...this.#followers.values(), ...this.running.values()].map((one) => one.stop())),
    );
  }

  require(name: string): Notifier {
    const notifier = this.running.get(name);
    if (notifier) return notifier;
    const message = `There is no notifier ${JSON.stringify(name.slice(0, 128))} on ${this.#context.host}.`;
    throw new RigError("notifier_not_found", message, "See `rig notify ls`.");
  }

  add(row: NotifierRow, destination: Destination): Promise<void> {
    return this.#change(async () => {
      if (this.running.has(row.name)) {
        const hint = `Choose another name, or first run \`rig notify rm ${row.name}\`.`;
        throw new RigError("notifier_name_taken", `There is already a notifier ${row.name}.`, hint);
      }
      await this.#context.store.write((tx) => {
        tx.insert(notifiers, row);
        this.parts.vault.add(tx, vaultId(row.name), JSON.stringify(destination));
        tx.emit("notify.added", row.name, { format: row.format });
      });
    });
  }

  remove(name: string): Promise<void> {
    const { store, alerts } = this.#context;
    return this.#change(async () => {
      // It stops first, or it could raise an alert that nothing would clear.
      await this.running.get(name)?.stop();
      this.running.delete(name);
      await store
        .write(async (tx) => {
          await tx.db.delete(notifications).where(under(name));
          tx.delete(notifiers, name);
          tx.delete(vaultEntries, vaultId(name));
          for (const duty of ["send", "hear"] as const) alerts.clear(tx, name, duty);
          tx.emit("notify.removed", name);
        })
        .catch((error) => {
          this.#reload.wake();
          throw error;
        });
    });
  }

  async describe({ row, problem }: Notifier): Promise<NotifierInfo> {
    const { name, format, target, codes: on, afterMs, answers } = row;
    const [waiting] = await this.#context.store.db
      .select({ count: count() })
      .from(notifications)
      .where(waitingFor(name));
    return {
      ...{ name, format, target, on, afterMs, answers, waiting: waiting?.count ?? 0, problem },
      ...{ lastSentAt: isoTime(row.lastSentAt), retryAt: isoTime(row.retryAt) },
    };
  }

  /** Writes, and then runs the notifiers that are stored. No follower runs meanwhile, so none adds to one that has gone. */
  #change(write?: () => Promise<void>): Promise<void> {
    return this.#exclusive(async () => {
      if (this.#stopped) return;
      await Promise.all([...this.#followers.values()].map((follower) => follower.stop()));
      this.#followers.clear();
      try {
        await write?.();
        await this.#runStored();
      } finally {
        this.#followLinks();
      }
    });
  }

  async #runStored(): Promise<void> {
    const { db } = this.#context.store;
    const rows = await db.select().from(notifiers);
    for (const [name, notifier] of this.running) {
      if (rows.some((row) => row.name === name)) continue;
      this.running.delete(name);
      await notifier.stop();
    }
    for (const row of rows.filter(({ name }) => !this.running.has(name))) {
      const stored = await this.parts.vault.read(db, vaultId(row.name));
      this.running.set(row.name, new Notifier(this.#context, row, stored ? JSON.parse(stored) : undefined));
    }
  }

  /** A follower of a host that is down or removed is idle, and holds nothing. */
  #followLinks(): void {
    const subscribers = [...this.running.values()];
    if (subscribers.length === 0) return;
    const linked = this.parts.mesh.links().flatMap(({ state, peer }) => (state === "up" ? peer.id : []));
    for (const host of [this.#context.host, ...linked]) {
      ensure(this.#followers, host, () => new Follower(this.#context, host, subscribers)).wake();
      for (const notifier of subscribers) notifier.hostIsUp(host);
    }
  }
}
