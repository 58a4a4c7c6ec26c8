import { randomUUID } from "node:crypto";
import { type Environment, NODE_SECRETS, withoutVariables } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { ensure } from "../../base/collections.js";
import { parseJson, stringifyJson } from "../../base/json.js";
import { Masker, mapText, secretsIn, urlPasswords } from "../../base/masker.js";
import { sign } from "../../base/secrets.js";
import { hasErrors, invalidFile, type Problem } from "../../platform/files/problem.js";
import { inlineSecrets } from "./inline-secrets.js";
import { ItemSeals } from "./item-seals.js";
import { readValueFiles, type ValueFiles } from "./value-files.js";

/** These describe the caller's shell, not a step's. */
const CALLER_ONLY = ["PWD", "OLDPWD", "SHLVL", "_"];
/** Enough to notice another value, and far too little to confirm a guess. */
const FINGERPRINT_DIGITS = 4;
const SEAL = /\[secret ([0-9a-f]{4,})\]/g;
/** Where variables and secrets are named in one list, a secret's name starts with this. */
export const SECRET_PREFIX = "secrets.";

/** What a run is given at its start, and keeps in the vault. */
export interface RunValues {
  env: Environment;
  /** From secrets.yaml. */
  secrets: Record<string, string>;
  /** All that is masked. */
  hidden: string[];
  /** See `ItemSeals`. */
  sealKey: string;
  /** The run's own values were lost, and these are the ones that have been found again. */
  partial?: boolean;
}

/** A run's variables and secrets. */
export class RunEnvironment {
  readonly masker: Masker;

  /** `problems` are those of the files that the values came from. */
  constructor(
    readonly runId: string,
    readonly values: RunValues,
    readonly problems: Problem[] = [],
  ) {
    this.masker = new Masker(values.hidden);
  }

  /** `texts` are the run's file and then its input, which may spell out secrets. */
  static of(runId: string, files: ValueFiles, callerEnv: NodeJS.ProcessEnv, texts: string[]): RunEnvironment {
    const { dotenv, secrets, problems } = files;
    const hidden = new Set([
      ...Object.values(secrets),
      ...inlineSecrets(texts[0]),
      // A value in .env is a secret even where the caller's overrides it: a step can print the file.
      ...secretsIn(dotenv),
      ...secretsIn(callerEnv),
      ...[...texts, ...Object.values(secrets)].flatMap(urlPasswords),
    ]);
    const env = withoutVariables({ ...dotenv, ...callerEnv }, [...NODE_SECRETS, ...CALLER_ONLY]);
    // A copy, as a match is a slice that would keep all of a large input in memory.
    return new RunEnvironment(
      runId,
      { env, secrets, hidden: structuredClone([...hidden]), sealKey: randomUUID() },
      problems,
    );
  }

  /** The values of a caller with this environment, in these folders. */
  static async read(
    runId: string,
    folders: string[],
    env: NodeJS.ProcessEnv,
    texts: string[],
  ): Promise<RunEnvironment> {
    return RunEnvironment.of(runId, await readValueFiles(folders, env), env, texts);
  }

  get env(): Environment {
    return this.values.env;
  }

  get secrets(): Record<string, string> {
    return this.values.secrets;
  }

  get itemSeals(): ItemSeals {
    return new ItemSeals(this.values.sealKey, this.values.hidden);
  }

  /** Throws if `.env` or `secrets.yaml` could not be read. */
  checked(): this {
    if (hasErrors(this.problems)) throw invalidFile(this.masker.value(this.problems));
    return this;
  }

  /** Of a variable, or of `secrets.NAME`. */
  value(name: string): string | undefined {
    const isSecret = name.startsWith(SECRET_PREFIX);
    const [values, key] = isSecret ? [this.secrets, name.slice(SECRET_PREFIX.length)] : [this.env, name];
    return Object.hasOwn(values, key) ? values[key] : undefined;
  }

  /** A copy with these changes. It goes on hiding all that this one hides. */
  with(changes: Partial<RunValues>): RunEnvironment {
    const hidden = [...new Set([...this.values.hidden, ...(changes.hidden ?? [])])];
    return new RunEnvironment(this.runId, { ...this.values, ...changes, hidden, sealKey: this.values.sealKey });
  }

  fingerprint(value: string): string {
    return this.#digest(value).slice(0, FINGERPRINT_DIGITS);
  }

  /** What stands for a secret where it must not be stored. Only someone who has that secret can undo it. */
  #sealOf(form: string): string {
    const digest = this.#digest(form);
    let digits = FINGERPRINT_DIGITS;
    while (this.#sealedBy(digest.slice(0, digits)).length > 1) digits++;
    return `[secret ${digest.slice(0, digits)}]`;
  }

  /** `value` with a seal in place of each secret. */
  seal<T>(value: T, json = stringifyJson(value)): { value: T; sealed: boolean } {
    const seals = new Map<string, string>();
    const sealed = this.masker.json(value, (form) => ensure(seals, form, () => this.#sealOf(form)), json);
    return { value: seals.size > 0 ? parseJson(sealed) : value, sealed: seals.size > 0 };
  }

  unseal<T>(value: T): T {
    const opened = new Map<string, string>();
    const open = (seal: string, digits: string): string =>
      ensure(opened, seal, () => {
        const [secret, another] = this.#sealedBy(digits);
        return secret !== undefined && another === undefined ? secret : this.#secretLost();
      });
    const unsealed = mapText(value, (text) => text.replace(SEAL, open));
    return opened.size > 0 ? parseJson(stringifyJson(unsealed)) : value;
  }

  #secretLost(): never {
    throw new RigError(
      "variable_missing",
      "The node no longer has a secret that was in the run's input or file.",
      `Run \`rig resume ${this.runId} --input JSON\` with the same input and environment as before.`,
    );
  }

  #sealedBy(digits: string): string[] {
    return this.masker.forms.filter((form) => this.#digest(form).startsWith(digits));
  }

  #digest(value: string): string {
    return sign(this.runId, [value]);
  }
}
