import { eq, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { stepFailure } from "../../api/runs.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { type JsonObject, parseJson } from "../../base/json.js";
import { MASK } from "../../base/masker.js";
import type { Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { recordId } from "../state/ids.js";
import { readRecords } from "../state/records.js";
import { stateRecords } from "../state/tables.js";
import type { Output } from "./output.js";
import type { Run, Step } from "./run.js";
import { runs } from "./tables.js";
import { entryId, KEY_FILE, type Vault } from "./vault.js";

const CACHED_CHARACTERS = 4 * MIB;
/** What an entry takes beside its text. */
const ENTRY_CHARACTERS = 200;

function outputId({ run, plan, state }: Step, version = state.version ?? 0): string {
  return entryId(run.id, `${plan.name}/${version}`);
}

/** Runs' inputs and outputs. They are stored masked, and are read back whole. The latest are also kept in memory. */
export class RunData {
  readonly #cache = new BoundedCache<string, string>(CACHED_CHARACTERS, (json) => json.length + ENTRY_CHARACTERS);

  constructor(private readonly vault: Vault) {}

  /** The run's row has the copy that may be shown. */
  addInputs(tx: Transaction, run: string, json: string, sealed: boolean): void {
    if (sealed) this.vault.add(tx, entryId(run, "#inputs"), json);
    this.#cache.set(entryId(run, "#inputs"), json);
  }

  addOutput(tx: Transaction, step: Step, version: number, { json, masked }: Output): void {
    const { run, plan } = step;
    const ref = { taskId: run.id, key: plan.name, version };
    // Not `appendAt`, whose limit is on JSON text: the largest output is longer than that once it is escaped.
    tx.insert(stateRecords, {
      id: recordId(ref),
      ...ref,
      at: tx.now,
      payloadJson: masked,
      dependencies: plan.dependsOn,
    });
    if (masked !== json) this.vault.add(tx, outputId(step, version), json);
    this.#cache.set(outputId(step, version), json);
  }

  async inputs(db: Database, { id, row, environment }: Run): Promise<JsonObject> {
    const key = entryId(id, "#inputs");
    const whole = this.#cache.get(key) ?? (row.sealed ? await this.vault.read(db, key) : undefined);
    if (whole) return parseJson(whole);
    const [stored] = await db.select({ json: sql<string>`inputs` }).from(runs).where(eq(runs.id, id));
    const json = stored?.json ?? "{}";
    return row.sealed ? environment.unseal(parseJson<JsonObject>(json)) : parseJson(this.#cache.set(key, json));
  }

  async outputs(db: Database, steps: Step[]): Promise<Map<Step, unknown>> {
    const texts = new Map(steps.map((step) => [step, step.state.version ? this.#cache.get(outputId(step)) : "null"]));
    const absent = [...texts.keys()].filter((step) => texts.get(step) === undefined);
    const refs = absent.map(({ run, plan, state }) => ({
      taskId: run.id,
      key: plan.name,
      version: state.version ?? 0,
    }));
    const records = refs.length > 0 ? await readRecords(db, refs) : [];
    for (const [index, step] of absent.entries()) {
      texts.set(step, this.#cache.set(outputId(step), await this.#whole(db, step, records[index]?.payloadJson)));
    }
    return new Map([...texts].map(([step, json = "null"]) => [step, parseJson(json)]));
  }

  async #whole(db: Database, step: Step, stored: string | undefined): Promise<string> {
    const { name } = step.plan;
    const again = `Make it again with \`rig resume ${step.run.id} --from ${name}\``;
    if (stored === undefined)
      throw stepFailure(`The output of ${name} has been archived.`, `${again}.`, { final: true });
    const whole = stored.includes(MASK) ? await this.vault.read(db, outputId(step)) : undefined;
    if (whole !== null) return whole ?? stored;
    throw new RigError(
      "variable_missing",
      `The output of ${name} holds a secret, and this home lacks the key that it was stored with.`,
      `${again}, or copy ${KEY_FILE} from the old home and restart the node.`,
    );
  }
}
