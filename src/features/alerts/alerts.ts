import { mintAlertId } from "../../api/alerts.js";
import { NODE_SENDER, triple } from "../../api/names.js";
import { SEVERITIES } from "../../api/severity.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { KeyedMutex } from "../../base/mutex.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { AlertDefinition, AlertDraft, AlertSource, Answer } from "./definition.js";
import { type OpenAlert, OpenAlerts } from "./open-alerts.js";
import { alerts } from "./tables.js";

/** A draft can hold 1 MiB of text. */
const RAISED_A_COMMIT = 50;

/** What needs a person on this host. Each feature defines its own codes, and raises them inside its own commits. */
export class Alerts {
  readonly open = new OpenAlerts();
  readonly definitions = new Map<string, AlertDefinition>();
  /** By alert: of two answers at once, the second finds the alert gone. */
  readonly answering = new KeyedMutex();
  readonly #reconciler: Loop;
  readonly #loops: Loop[];
  #reconciled = (): void => {};
  /** Resolves once the alerts have first been made to match their causes. */
  readonly ready = new Promise<void>((resolve) => {
    this.#reconciled = resolve;
  });

  private constructor(
    readonly store: Store,
    readonly host: string,
    private readonly log: Log,
  ) {
    this.#reconciler = new Loop("alerts", log, async () => {
      await this.#reload();
      for (const definition of this.definitions.values()) await this.#reconcile(definition);
      this.#reconciled();
    });
    this.#loops = [this.#reconciler];
    store.on("recover", () => this.#reconciler.wake());
  }

  static async load(store: Store, host: string, log: Log): Promise<Alerts> {
    const loaded = new Alerts(store, host, log);
    await loaded.#reload();
    return loaded;
  }

  define(definition: AlertDefinition): AlertSource {
    const { code } = definition;
    if (this.definitions.has(code)) throw new Error(`the alert ${code} is defined twice`);
    this.definitions.set(code, definition);
    const loop = new Loop(`${code} alerts`, this.log, () => this.#reconcile(definition));
    this.#loops.push(loop);
    return {
      raise: (tx, draft) => this.#raise(tx, definition, draft),
      clear: (tx, subject) => this.#clear(tx, code, subject),
      keepOnly: (tx, keep) => this.#keepOnly(tx, code, keep),
      occurrence: (subject, tx) => this.open.get(code, subject, tx)?.occurrence,
      reconcile: () => this.#reconcile(definition),
      reconcileSoon: () => loop.wake(),
    };
  }

  /**
   * Makes the alerts match their stored causes, now and after each outage. This is also how the causes in a database or
   * backup that has no alerts yet get theirs, with their true age. Call it once every code is defined.
   */
  start(): void {
    this.#reconciler.wake();
  }

  async stop(): Promise<void> {
    await Promise.all(this.#loops.map((loop) => loop.stop()));
  }

  /** Carries out an answer that only takes the alert away. */
  readonly dismiss = ({ alert, record }: Answer): Promise<void> =>
    this.store.write((tx) => {
      record(tx);
      this.#clear(tx, alert.code, alert.subject);
    });

  /** The ids of the open alerts about `subject`. */
  about(subject: string): string[] {
    return [...this.definitions.keys()].flatMap((code) => this.open.get(code, subject)?.id ?? []);
  }

  async #reconcile(definition: AlertDefinition): Promise<void> {
    const { code, causes } = definition;
    if (!causes) return;
    const missing = await this.store.write(async (tx) => {
      const wanted = new Set(await causes.subjects(tx));
      this.#keepOnly(tx, code, (subject) => wanted.has(subject));
      return [...wanted].filter((subject) => !this.open.get(code, subject, tx));
    });
    for (let start = 0; start < missing.length; start += RAISED_A_COMMIT) {
      await this.store.write(async (tx) => {
        const drafts = await causes.describe(tx, missing.slice(start, start + RAISED_A_COMMIT));
        for (const draft of drafts) if (!this.open.get(code, draft.subject, tx)) this.#raise(tx, definition, draft);
      });
    }
  }

  #reload(): Promise<void> {
    return this.store.write(async (tx) => {
      for (const duplicate of await this.open.reload(tx)) this.#delete(tx, duplicate);
    });
  }

  #raise(tx: Transaction, { code, severity, kind }: AlertDefinition, draft: AlertDraft): void {
    const { subject, occurrence = "", summary, detail = "", choices, body = null, action = null } = draft;
    const sender = triple(draft.from ?? { seat: NODE_SENDER, host: this.host });
    const size = summary.length + detail.length + (body ?? detail).length;
    const present = this.open.get(code, subject, tx);
    if (present?.occurrence === occurrence) {
      tx.update(alerts, present.id, { summary, detail, choices, sender, body, action, size });
      tx.emit("alert.changed", present.id, { code, subject });
      return;
    }
    if (present) this.#delete(tx, present);
    const id = mintAlertId(this.host);
    tx.insert(alerts, {
      id,
      seq: tx.seq(),
      code,
      subject,
      occurrence,
      severity: SEVERITIES.indexOf(severity),
      since: draft.since ?? tx.now,
      summary,
      detail,
      choices,
      kind,
      sender,
      body,
      action,
      size,
    });
    tx.emit("alert.raised", id, { code, subject, severity });
    this.open.set(tx, code, subject, { id, code, subject, occurrence });
  }

  #clear(tx: Transaction, code: string, subject: string): void {
    const present = this.open.get(code, subject, tx);
    if (!present) return;
    this.#delete(tx, present);
    this.open.set(tx, code, subject, null);
  }

  #keepOnly(tx: Transaction, code: string, keep: (subject: string) => boolean): void {
    for (const subject of this.open.subjects(code, tx)) if (!keep(subject)) this.#clear(tx, code, subject);
  }

  #delete(tx: Transaction, { id, code, subject }: OpenAlert): void {
    tx.delete(alerts, id);
    tx.emit("alert.cleared", id, { code, subject });
  }
}
