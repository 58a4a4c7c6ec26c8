import { RigError } from "../../api/errors.js";
import { WEBHOOK_SENDER } from "../../api/names.js";
import type { Log } from "../../base/log.js";
import { sign } from "../../base/secrets.js";
import { outage } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertSource, DISMISS } from "../alerts/definition.js";
import { raiseFailure } from "../jobs/alerts.js";
import { secretOf } from "../jobs/check.js";
import { rendering } from "../jobs/render.js";
import { type JobStarter, type Started, type Work, webhookSummary } from "../jobs/starter.js";
import { type JobValues, valuesOfRig } from "../jobs/values.js";
import type { Seats } from "../seats/seats.js";
import type { JobsPlan, TriggerPlan } from "../seats/spec/jobs.js";
import type { RigRecord } from "../seats/tables.js";
import { isPing } from "./payload.js";

/** How soon a request may have the files read again, if a secret could not be read. */
const READ_AGAIN_MS = 10_000;

interface Dependencies {
  store: Store;
  log: Log;
  alerts: Alerts;
  seats: Seats;
  starter: JobStarter;
}

export interface Trigger {
  /** `rig/id` */
  name: string;
  rig: string;
  plan: TriggerPlan;
  secret: string;
  values: JobValues;
}

export interface Receipt {
  status: "started" | "repeat" | "ignored";
  kind?: Work["kind"];
  id?: string;
}

interface Armed {
  /** By id: the trigger, or why it has no secret. */
  triggers: Promise<Map<string, Trigger | RigError>>;
  staleAt: number;
}

/** The triggers of the rigs that are up. Their secrets are read when a rig or the node starts, and stay in memory. */
export class Triggers {
  readonly #armed = new WeakMap<RigRecord, Armed>();
  readonly #failed: AlertSource;
  readonly #commit: (delivery: { name: string; work: Work }) => Promise<Exclude<Started, RigError>>;

  constructor(private readonly parts: Dependencies) {
    const { alerts, seats, starter } = parts;
    this.#failed = alerts.define({ code: "trigger.failed", severity: "warning", kind: "step", answer: alerts.dismiss });
    this.#commit = starter.engine.batch(async (tx, deliveries) => {
      const outcomes = await starter.store(
        tx,
        deliveries.map(({ work }) => work),
      );
      return deliveries.map(({ name, work }) => {
        const outcome = outcomes.get(work) ?? "repeat";
        if (outcome === "started") tx.emit("trigger.started", name, { [work.kind]: work.id });
        return outcome;
      });
    });
    starter.itemStore.onRefuse.push((tx, { sourceSeat, summary }, error) => {
      const name = sourceSeat === WEBHOOK_SENDER && this.#names().find((each) => webhookSummary(each) === summary);
      if (name) this.#raise(tx, name, error);
      return Boolean(name);
    });
    const seen = new WeakSet<object>();
    seats.registry.onSave.push(async (tx, rig, record) => {
      // A rig is also saved when one of its seats is restarted, which mends nothing.
      const up = seats.lifecycle.lastUp.get(rig);
      if (record?.up && (!up || seen.has(up))) return;
      if (up) tx.afterCommit(() => seen.add(up));
      this.#failed.keepOnly(tx, (name) => !name.startsWith(`${rig}/`));
      if (record) tx.afterCommit(() => this.#arm(record));
    });
  }

  /** Reads the secrets now, so that a missing one raises its alert before a delivery is turned away. */
  start(): void {
    for (const record of this.parts.seats.registry.allRigs()) this.#arm(record);
  }

  async find(name: string): Promise<Trigger | RigError | undefined> {
    const [rig = "", ...id] = name.split("/");
    const record = this.parts.seats.registry.rig(rig);
    return (await (record && this.#arm(record)))?.get(id.join("/"));
  }

  /** Resolves after the commit. `key` is the same for a repeat, and `event` is the payload of a signed request. */
  async deliver({ name, rig, plan, values }: Trigger, key: string, event: unknown): Promise<Receipt> {
    const { starter, alerts } = this.parts;
    const [cause, { when }] = [{ event }, plan];
    try {
      if (isPing(event)) return { status: "ignored" };
      if (when !== undefined && !(await rendering(values.environment, cause, (renderer) => renderer.holds(when))))
        return { status: "ignored" };
      const id = `hook-${sign(alerts.host, [name, key]).slice(0, 24)}`;
      const work = await starter.prepare({ id, rig, job: plan, values, cause });
      return { status: await this.#commit({ name, work }), kind: work.kind, id };
    } catch (thrown) {
      const error = outage(thrown) ?? RigError.from(thrown);
      if (!outage(error)) await this.#report((tx) => this.#raise(tx, name, error));
      throw error;
    }
  }

  #names(): string[] {
    const rigs = this.parts.seats.registry.allRigs();
    return rigs.flatMap(({ name, plan }) => plan.jobs?.triggers.map(({ id }) => `${name}/${id}`) ?? []);
  }

  #arm(record: RigRecord): Armed["triggers"] | undefined {
    const { jobs } = record.plan;
    if (!record.up || !jobs?.triggers.length) return undefined;
    const known = this.#armed.get(record);
    if (known && performance.now() < known.staleAt) return known.triggers;
    const triggers = this.#read(record, jobs).then(async (read) => {
      const failures = [...read].flatMap(([id, error]) => (error instanceof RigError ? { id, error } : []));
      if (failures.length === 0) return read;
      armed.staleAt = performance.now() + READ_AGAIN_MS;
      await this.#report((tx) => {
        for (const { id, error } of failures) this.#raise(tx, `${record.name}/${id}`, error);
      });
      return read;
    });
    const armed: Armed = { triggers, staleAt: Number.POSITIVE_INFINITY };
    this.#armed.set(record, armed);
    return triggers;
  }

  async #read(record: RigRecord, jobs: JobsPlan): Armed["triggers"] {
    const rig = record.name;
    const reading = valuesOfRig(this.parts.seats.lifecycle, record, jobs);
    const read = async (plan: TriggerPlan): Promise<Trigger> => {
      const values = await reading;
      const whole = plan.secret === "" ? values.jobs.triggers.find(({ id }) => id === plan.id) : plan;
      return { name: `${rig}/${plan.id}`, rig, plan, values, secret: await secretOf(whole ?? plan, values) };
    };
    const triggers = new Map<string, Trigger | RigError>();
    for (const plan of jobs.triggers) triggers.set(plan.id, await read(plan).catch(RigError.from));
    return triggers;
  }

  /** It stays when a later delivery succeeds, because the one that failed is lost unless someone sends it again. */
  #raise(tx: Transaction, subject: string, error: RigError): void {
    raiseFailure(tx, this.#failed, { what: "trigger", subject, error, choices: [DISMISS] });
  }

  #report(work: (tx: Transaction) => void): Promise<void> {
    const { store, log } = this.parts;
    return store.write(work).catch((err) => log.warn({ err }, "a trigger's failure could not be stored"));
  }
}
